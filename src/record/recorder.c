#include "record/recorder.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/units.h"
#include "record/checkpoint.h"
#include "record/escalation.h"
#include "record/privileges.h"
#include "record/target/task_status.h"
#include "stacks/helper/io.h"
#include "stacks/unwind/arch.h"

enum {
	TICK_MS = 100,
	MAPPINGS_PAUSE_US = 500,
	/* A recorder that is left on spends most of its time on waking up. */
	SAMPLE_ONLY_TICK_MS = 250,
	SAMPLE_ONLY_MAPPINGS_PAUSE_US = 50000,
};

static struct error *check_goroutine_probes(const struct recorder_options *options,
					    const struct target *target)
{
	if (ARCH_HAS_LINK_REGISTER)
		return error_usage(
			"--goroutines works only on x86-64; without it, goroutines are sampled");
	if (target->everything || options->target.tids.count || options->target.some_cpus ||
	    options->target.no_inherit)
		return error_usage("--goroutines needs all threads of the processes to probe: give "
				   "-p or a command, and no -a, -t, -C or --no-inherit");
	return NULL;
}

static struct error *check_sample_only(const struct recorder_options *options,
				       const struct sampling *sampling)
{
	const char *other = options->spans.count                 ? "--span"
			    : options->goroutines                ? "--goroutines"
			    : options->target.some_cpus          ? "-C"
			    : sampling_event_count(sampling) > 1 ? "a group of events"
			    : options->trigger.work              ? "a trigger on requests or stalls"
								 : NULL;

	if (!other)
		return NULL;
	return error_usage("%s needs the hooks that --sample-only leaves out; give only one",
			   other);
}

struct error *recorder_create(const struct recorder_options *options, struct recorder **out)
{
	struct recorder *recorder = *out = xcalloc(1, sizeof(*recorder));

	recorder->options = options;
	recorder->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	feed_init(&recorder->feed);
	if (recorder->epoll_fd < 0)
		return error_os(errno, "cannot start recording");
	TRY(sampling_create(&options->sampling, &recorder->sampling));
	if (options->sample_only)
		TRY(check_sample_only(options, recorder->sampling));
	TRY(target_init(&recorder->target, &options->target));
	if (options->spans.count && recorder->target.everything)
		return error_usage("--span needs the processes to probe: give -p, -t or a command");
	if (options->goroutines)
		TRY(check_goroutine_probes(options, &recorder->target));
	privileges_make_room();
	priority_init(&recorder->governor.priority);
	io_start();
	/* Our threads without capabilities share this memory, so any process of this user could
	 * take over the rest through them. */
	if (prctl(PR_SET_DUMPABLE, 0))
		return error_os(errno, "cannot protect the recorder's memory");
	return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	probes_deinit(&recorder->probes);
	channels_destroy(recorder->channels);
	request_log_deinit(&recorder->requests);
	thread_snapshot_deinit(&recorder->snapshot);
	wait_sampler_deinit(&recorder->wait_sampler);
	task_sampler_deinit(&recorder->tasks);
	go_tracer_deinit(&recorder->go_tracer);
	resolver_destroy(recorder->resolver);
	intake_deinit(&recorder->intake);
	thread_table_deinit(&recorder->threads);
	span_notes_deinit(&recorder->span_notes);
	processes_deinit(&recorder->processes);
	programs_destroy(recorder->programs);
	if (recorder->kernel)
		kernel_symbols_destroy(recorder->kernel);
	if (recorder->sampling)
		sampling_destroy(recorder->sampling);
	target_deinit(&recorder->target);
	feed_deinit(&recorder->feed);
	close_pointee(&recorder->epoll_fd);
	free(recorder->trigger.fired);
	free(recorder);
}

struct catalog *recorder_catalog(struct recorder *recorder)
{
	return recorder->feed.catalog;
}

struct error *recorder_watch(struct recorder *recorder, int fd)
{
	struct epoll_event readable = { .events = EPOLLIN, .data.ptr = recorder };

	if (epoll_ctl(recorder->epoll_fd, EPOLL_CTL_ADD, fd, &readable))
		return error_os(errno, "cannot watch a descriptor");
	return NULL;
}

/* Returns whether anything but a ring is readable. */
static bool wait_for_work(struct recorder *recorder, uint64_t *late_ns)
{
	struct epoll_event ready[64];
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t due_ns = MIN(MIN(recorder->next_tick_ns, recorder->tasks.due_ns),
			      recorder->wait_sampler.due_ns);
	uint64_t until_ns = MAX(MIN(recorder->intake.cut_ns, due_ns), now_ns);

	channels_set_waiting(recorder->channels, true);

	int count = epoll_wait(recorder->epoll_fd, ready, ARRAY_SIZE(ready),
			       (int)howmany(until_ns - now_ns, NS_PER_MS));
	uint64_t pause_us =
		recorder->governor.samples_only ? SAMPLE_ONLY_MAPPINGS_PAUSE_US : MAPPINGS_PAUSE_US;
	bool by_ring = false, by_other = false;

	for (int i = 0; i < count; i++) {
		by_ring |= !ready[i].data.ptr;
		by_other |= ready[i].data.ptr == recorder;
	}
	/* The rest is news of mappings, which any process on the machine can make without end. */
	if (count > 0 && !by_ring && !by_other)
		sleep_until(MIN(recorder->woken_ns + pause_us * NS_PER_US, until_ns));
	channels_set_waiting(recorder->channels, false);
	recorder->woken_ns = clock_ns(CLOCK_MONOTONIC);
	recorder->costs.wakeups += by_ring;
	*late_ns = MAX(clock_ns(CLOCK_MONOTONIC), until_ns) - until_ns;
	return by_other;
}

/* A command that daemonizes has exited, and its work goes on. Call after a drain that began after
 * the exit: each birth is then known, since it comes before its parent's exit. */
static bool has_threads_left(struct recorder *recorder)
{
	const struct target *target = &recorder->target;
	struct task_status status;

	if (!target->records_command || recorder->options->target.until_exit)
		return false;
	map_for_each(slot, &recorder->threads.by_tid) {
		if (!task_status_read(slot->key, &status) || task_status_has_exited(&status, false))
			continue;
		if (!recorder->told_of_daemon)
			notice("%s has exited; recording goes on for what it left running, such as "
			       "%s (process %u). Ctrl-C stops",
			       target->launch.name, status.name, status.pid);
		recorder->told_of_daemon = true;
		return true;
	}
	/* Only last switches are still to come. */
	recorder->next_tick_ns = clock_ns(CLOCK_MONOTONIC) + NS_PER_MS;
	return recorder->threads.by_tid.count;
}

struct error *recorder_step(struct recorder *recorder, bool *over)
{
	struct workload_signs signs = { .thread_count = recorder->threads.by_serial.count };
	bool by_other = wait_for_work(recorder, &signs.late_ns);
	bool had_ended = target_has_ended(&recorder->target);

	/* First, since the threads are seen as they were when the recorder took its CPU. */
	if (recorder->woken_ns >= recorder->wait_sampler.due_ns)
		TRY(wait_sampler_pass(&recorder->wait_sampler));
	signs.ring_percent = channels_fullest_percent(recorder->channels);
	signs.has_new_files = recorder->processes.has_new_files;
	recorder->processes.has_new_files = false;
	governor_before_drain(&recorder->governor, &signs);
	intake_drain(&recorder->intake);
	request_log_drain(&recorder->requests);
	governor_after_drain(&recorder->governor, &signs);

	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (recorder->processes.has_new_files || now_ns >= recorder->next_tick_ns)
		task_sampler_discover(&recorder->tasks);
	task_sampler_step(&recorder->tasks, recorder->intake.cut_ns);
	if (by_other || now_ns >= recorder->next_tick_ns) {
		recorder->next_tick_ns =
			now_ns + (recorder->governor.samples_only ? SAMPLE_ONLY_TICK_MS : TICK_MS) *
					 NS_PER_MS;
		recorder_forget_gone_targets(recorder);
		programs_control(recorder->programs)->cgroup_id =
			target_follow_cgroup(&recorder->target);
		TRY(channels_follow_hotplug(recorder->channels));
		governor_tick(&recorder->governor);
	}
	if (now_ns >= recorder->intake.cut_ns && recorder->checkpoint_ns < recorder->intake.cut_ns)
		TRY(checkpoint_and_go_on(recorder));
	TRY(escalation_step(recorder));
	/* Straight on to another drain. */
	if (!had_ended && target_has_ended(&recorder->target))
		recorder->next_tick_ns = now_ns;
	*over = recorder->checkpoint_ns >= recorder_end_ns(recorder) ||
		(had_ended && !has_threads_left(recorder));
	return TAKE(recorder->feed.error);
}

struct error *recorder_checkpoint(struct recorder *recorder)
{
	return checkpoint_now(recorder);
}

char *recorder_take_trigger(struct recorder *recorder, bool is_over)
{
	return recorder->escalation.until_ns && !is_over ? NULL : TAKE(recorder->trigger.fired);
}

void recorder_note(struct recorder *recorder, const char *text)
{
	feed_note(&recorder->feed, text);
}

struct error *recorder_finish(struct recorder *recorder)
{
	struct record record = { .type = RECORD_END };

	TRY(checkpoint_cut_now(recorder));
	checkpoint_sleep_past_cut(recorder);
	record.end.skew_ns = channels_stop_sampling(recorder->channels);
	if (recorder->checkpoint_ns < recorder->intake.cut_ns)
		TRY(checkpoint_write(recorder, true));
	programs_control(recorder->programs)->emitting = false;
	feed_put(&recorder->feed, &record);
	return TAKE(recorder->feed.error);
}

int recorder_end_command(struct recorder *recorder, bool was_interrupted)
{
	enum launch_ending ending = was_interrupted ? LAUNCH_INTERRUPTED : LAUNCH_STOPPED;

	if (!was_interrupted && recorder->checkpoint_ns >= recorder_end_ns(recorder))
		ending = LAUNCH_TIME_IS_UP;
	return launch_finish(&recorder->target.launch, ending);
}

int recorder_await_command(struct recorder *recorder, int signal_fd)
{
	CLEANUP(launch_deinit) struct launch launch = recorder->target.launch;
	uint64_t end_ns = recorder_end_ns(recorder);

	recorder->target.launch = (struct launch){ 0 };
	recorder_destroy(recorder);
	return launch.released ? launch_await(&launch, signal_fd, end_ns) : 0;
}

struct recorder_progress recorder_progress(const struct recorder *recorder)
{
	const uint64_t *counts = recorder->feed.counts;
	struct recorder_progress progress = {
		.target = recorder->target.description,
		.sampling_event = sampling_event_name(recorder->sampling, 0),
		.elapsed_ns = recorder->checkpoint_ns - recorder->start_ns,
		.threads = recorder->threads.thread_count,
		.waits = counts[RECORD_WAIT],
		.short_waits = counts[RECORD_SHORT_WAIT],
		.samples = counts[RECORD_SAMPLE],
		.spans = counts[RECORD_SPAN],
		.wakeups = recorder->costs.wakeups,
		.threshold_ns = detail_threshold_ns(&recorder->governor.detail),
	};

	memcpy(progress.lost, recorder->costs.lost, sizeof(progress.lost));
	return progress;
}

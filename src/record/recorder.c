#include "record/recorder.h"

#include <errno.h>
#include <malloc.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/stop_signals.h"
#include "base/units.h"
#include "record/bpf/kernel_names.h"
#include "record/costs.h"
#include "record/overload/governor.h"
#include "record/preface.h"
#include "record/privileges.h"
#include "record/request_log.h"
#include "record/target/task_status.h"
#include "record/tasks/task_sampler.h"
#include "record/thread_snapshot.h"
#include "stacks/helper/io.h"
#include "stacks/unwind/arch.h"

enum {
	TICK_MS = 100,
	/* Past this, the catalog is replaced by one with only what is still in use. */
	CATALOG_BYTES_MOST = 4 << 20,
};

/* How far ahead a checkpoint out of turn is set, so that all CPUs hear of it in time. */
static const uint64_t cut_lead_ns = 300 * NS_PER_US;

struct recorder {
	const struct recorder_options *options;
	int epoll_fd;
	struct target target;
	struct sampling *sampling;
	struct channels *channels;
	struct programs *programs;
	struct kernel_symbols *kernel;
	struct feed feed;
	struct processes processes;
	struct resolver *resolver;
	struct span_notes span_notes;
	struct probes probes;
	struct trigger trigger;
	struct thread_table threads;
	struct intake intake;
	struct thread_snapshot snapshot;
	struct task_sampler tasks;
	struct go_tracer go_tracer;
	struct request_log requests;
	struct costs costs;
	struct governor governor;
	uint64_t start_ns, checkpoint_ns; /* the latter is the last one's instant */
	uint64_t next_tick_ns, woken_ns;
	bool told_of_daemon;
	size_t kept_catalog_bytes; /* that the catalog had when it was last replaced */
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

struct error *recorder_create(const struct recorder_options *options, struct recorder **out)
{
	struct recorder *recorder = *out = xcalloc(1, sizeof(*recorder));

	recorder->options = options;
	recorder->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	feed_init(&recorder->feed);
	if (recorder->epoll_fd < 0)
		return error_os(errno, "cannot start recording");
	TRY(sampling_create(&options->sampling, &recorder->sampling));
	TRY(target_init(&recorder->target, &options->target));
	if (options->spans.count && recorder->target.everything)
		return error_usage("--span needs the processes to probe: give -p, -t or a command");
	if (options->goroutines)
		TRY(check_goroutine_probes(options, &recorder->target));
	privileges_make_room();
	priority_init(&recorder->governor.priority);
	io_start();
	return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	probes_deinit(&recorder->probes);
	channels_destroy(recorder->channels);
	request_log_deinit(&recorder->requests);
	programs_destroy(recorder->programs);
	thread_snapshot_deinit(&recorder->snapshot);
	task_sampler_deinit(&recorder->tasks);
	go_tracer_deinit(&recorder->go_tracer);
	resolver_destroy(recorder->resolver);
	intake_deinit(&recorder->intake);
	thread_table_deinit(&recorder->threads);
	span_notes_deinit(&recorder->span_notes);
	processes_deinit(&recorder->processes);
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

static struct error *load(struct recorder *recorder)
{
	const struct recorder_options *options = recorder->options;
	size_t event_count = sampling_event_count(recorder->sampling);

	TRY(programs_open(options, &recorder->target, event_count > 1 ? event_count : 0,
			  &recorder->programs));
	TRY(channels_open(options, recorder->target.thread_count, recorder->sampling,
			  recorder->epoll_fd, &recorder->channels));
	TRY(programs_load(recorder->programs, &recorder->target));
	return channels_connect(recorder->channels, recorder->programs);
}

static void put_note(void *feed, const char *text)
{
	feed_note(feed, text);
}

/* A task belongs to no one thread. */
static unsigned sampled_task_kinds(const struct recorder_options *options)
{
	bool only_threads =
		options->target.tids.count && !target_options_name_processes(&options->target);

	return only_threads || options->no_tasks ? 0 : ~0U;
}

static void assemble(struct recorder *recorder)
{
	const struct recorder_options *options = recorder->options;
	struct feed *feed = &recorder->feed;
	size_t counter_count = preface_counter_count(options, recorder->sampling);

	processes_init(&recorder->processes, feed, programs_rules(recorder->programs),
		       programs_runtimes_fd(recorder->programs),
		       programs_control(recorder->programs));
	recorder->resolver =
		resolver_create(&recorder->processes, recorder->kernel, options->max_frames);
	trigger_init(&recorder->trigger, &options->trigger, options->spans.count);
	span_notes_init(&recorder->span_notes, options->spans.items, options->spans.count, put_note,
			feed);
	thread_table_init(&recorder->threads, &recorder->processes, &recorder->trigger,
			  &recorder->span_notes, counter_count);
	recorder->intake = (struct intake){
		.feed = feed,
		.channels = recorder->channels,
		.programs = recorder->programs,
		.processes = &recorder->processes,
		.resolver = recorder->resolver,
		.kernel = recorder->kernel,
		.probes = &recorder->probes,
		.span_notes = &recorder->span_notes,
		.threads = &recorder->threads,
		.titles = { .feed = feed },
		.go_tracer = &recorder->go_tracer,
		.counter_count = counter_count,
	};
	thread_snapshot_init(&recorder->snapshot, &recorder->intake);
	task_sampler_init(&recorder->tasks, &recorder->processes, sampled_task_kinds(options),
			  options->max_frames);
	if (options->goroutines) {
		go_tracer_init(&recorder->go_tracer, feed,
			       programs_goroutine_hook(recorder->programs));
		recorder->tasks.go_tracer = &recorder->go_tracer;
	}
	costs_init(&recorder->costs, feed, recorder->programs, recorder->channels,
		   !options->no_overhead);
	governor_start(&recorder->governor, feed, recorder->programs, options,
		       sampling_event_count(recorder->sampling));
}

static struct error *place_probes(struct recorder *recorder)
{
	const struct target *target = &recorder->target;
	probe_target_vec targets = { 0 };

	if (!recorder->options->spans.count)
		return NULL;
	vec_for_each(member, &target->members) {
		struct probe_target probed = { .pid = member->pid, .required = member->awaited };

		if (target->records_command)
			probed.program = target->launch.path;
		else if (member->pid != (uint32_t)target->launch.pid)
			probed.space = processes_attach(&recorder->processes, member->pid)->space;
		else
			continue;
		vec_push(&targets, probed);
	}

	struct error *error = probes_init(
		&recorder->probes, &targets, programs_span_hook(recorder->programs, false),
		programs_span_hook(recorder->programs, true), &recorder->span_notes);

	vec_deinit(&targets);
	return error;
}

/* Sets the next checkpoint's instant, at `wanted_ns` or as soon after as every CPU is sure to see
 * it coming: one that passed it unawares would not save its thread's account. */
static void set_cut(struct recorder *recorder, uint64_t wanted_ns)
{
	uint64_t cut_ns;

	do {
		cut_ns = MAX(wanted_ns, clock_ns(CLOCK_MONOTONIC) + cut_lead_ns);
		programs_control(recorder->programs)->cut_ns = cut_ns;
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
	} while (clock_ns(CLOCK_MONOTONIC) >= cut_ns);
	request_hooks_set_cut(&recorder->requests.hooks, cut_ns);
	intake_move_cut(&recorder->intake, cut_ns);
}

static void sleep_until(uint64_t until_ns)
{
	struct timespec until = { (time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S) };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		;
}

static void sleep_past_cut(const struct recorder *recorder)
{
	/* Time for a switch that began before the cut to be through. */
	sleep_until(recorder->intake.cut_ns + 100 * NS_PER_US);
}

static uint64_t next_multiple_ns(const struct recorder *recorder, uint64_t step_ns,
				 uint64_t after_ns)
{
	if (!step_ns)
		return UINT64_MAX;
	return after_ns + step_ns - (after_ns - recorder->start_ns) % step_ns;
}

static uint64_t end_ns_of(const struct recorder *recorder)
{
	return recorder->options->duration_ns ? recorder->start_ns + recorder->options->duration_ns
					      : UINT64_MAX;
}

static uint64_t next_rotation_ns(const struct recorder *recorder)
{
	return next_multiple_ns(recorder, recorder->options->rotate_ns,
				MAX(recorder->checkpoint_ns, recorder->start_ns));
}

static uint64_t next_checkpoint_ns(const struct recorder *recorder)
{
	uint64_t regular_ns = next_multiple_ns(recorder, recorder->options->checkpoint_ns,
					       clock_ns(CLOCK_MONOTONIC));

	return MIN(MIN(regular_ns, next_rotation_ns(recorder)), end_ns_of(recorder));
}

static uint64_t unix_ns_of(uint64_t time_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	return clock_ns(CLOCK_REALTIME) - now_ns + time_ns;
}

/* A new file has to spell out its stacks again anyway, so then it costs no space. */
static struct error *renew_catalog(struct recorder *recorder, bool ends_file)
{
	struct feed *feed = &recorder->feed;
	struct catalog *old = feed->catalog;
	size_t most_bytes = ends_file ? 0 : CATALOG_BYTES_MOST + 2 * recorder->kept_catalog_bytes;

	if (!feed->consumer.switch_catalog || catalog_memory_bytes(old) < most_bytes)
		return NULL;

	struct migration migration = { old, feed->catalog = catalog_create() };

	intake_migrate(&recorder->intake, &migration);
	thread_table_migrate(&recorder->threads, &migration);
	open_waits_migrate(&recorder->snapshot.open_waits, &migration);
	task_sampler_migrate(&recorder->tasks, &migration);
	goroutine_table_migrate(&recorder->go_tracer.table, &migration);
	resolver_forget(recorder->resolver);
	processes_migrate(&recorder->processes, &migration);
	recorder->kept_catalog_bytes = catalog_memory_bytes(feed->catalog);

	struct error *error = feed->consumer.switch_catalog(feed->consumer.context, feed->catalog);

	catalog_destroy(old);
	malloc_trim(0);
	return error;
}

/* At the cut that is set. The caller sets the next. */
static struct error *write_checkpoint(struct recorder *recorder, bool is_last)
{
	uint64_t cut_ns = recorder->intake.cut_ns;
	struct record record = { .type = RECORD_CHECKPOINT };

	sleep_past_cut(recorder);
	TRY((is_last ? thread_snapshot_take_last : thread_snapshot_take)(&recorder->snapshot));
	vec_for_each(status, &recorder->snapshot.statuses)
		thread_table_enter_status(&recorder->threads, status, cut_ns);
	thread_table_close_missing(&recorder->threads);
	task_sampler_checkpoint(&recorder->tasks, cut_ns);
	goroutine_table_checkpoint(&recorder->go_tracer.table, cut_ns, &recorder->processes.by_pid);
	TRY(request_log_checkpoint(&recorder->requests, cut_ns, is_last));
	if (is_last) {
		spaces_finish(recorder->processes.spaces);
		span_notes_finish(&recorder->span_notes);
	}
	last_stacks_tidy(&recorder->intake.last_stacks);
	titles_tidy(&recorder->intake.titles);
	processes_tidy(&recorder->processes);
	probes_tidy(&recorder->probes, &recorder->processes.by_pid);
	if (cut_ns != recorder->start_ns)
		costs_settle(&recorder->costs, &record.checkpoint);
	record.checkpoint.time_ns = recorder->checkpoint_ns = cut_ns;
	record.checkpoint.unix_ns = unix_ns_of(cut_ns);
	feed_put(&recorder->feed, &record);
	return TAKE(recorder->feed.error);
}

static struct error *checkpoint_and_go_on(struct recorder *recorder)
{
	bool is_last = recorder->intake.cut_ns >= end_ns_of(recorder);
	bool ends_file = recorder->intake.cut_ns >= next_rotation_ns(recorder);

	TRY(write_checkpoint(recorder, is_last));
	if (is_last)
		return NULL;
	TRY(renew_catalog(recorder, ends_file));
	set_cut(recorder, next_checkpoint_ns(recorder));
	return NULL;
}

static struct error *take_snapshot_now(struct recorder *recorder)
{
	set_cut(recorder, 0);
	sleep_past_cut(recorder);
	return thread_snapshot_take(&recorder->snapshot);
}

/* Those born while the programs were loading, whom neither /proc nor a hook has shown. */
static struct error *meet_late_descendants(struct recorder *recorder)
{
	struct target *target = &recorder->target;
	size_t known = target->members.count;

	if (!target_add_descendants(target))
		return NULL;
	TRY(programs_list_targets(recorder->programs, target));
	for (size_t i = known; i < target->members.count; i++)
		probes_follow_fork(&recorder->probes, target->members.items[i].pid);
	return take_snapshot_now(recorder);
}

/* The first pass adopts the threads. The second reads their stacks, which loads the symbols and
 * teaches the first unwind rules before any event depends on the recorder being quick. */
static struct error *meet_threads(struct recorder *recorder)
{
	if (recorder->target.records_command) {
		processes_expect(&recorder->processes, recorder->target.launch.pid);
		/* It finds no thread, but tells the programs our PID namespace. */
		return programs_iterate(recorder->programs, false, &recorder->snapshot.buffer);
	}
	TRY(take_snapshot_now(recorder));
	if (recorder->options->target.children)
		TRY(meet_late_descendants(recorder));
	return take_snapshot_now(recorder);
}

static void forget_gone_targets(struct recorder *recorder)
{
	for (const struct target_member *gone; (gone = target_next_gone(&recorder->target));)
		programs_forget_target(recorder->programs, gone->id);
}

/* An empty recording would take the place of an earlier one. */
static struct error *check_worth_starting(struct recorder *recorder)
{
	const struct target *target = &recorder->target;
	bool any_lives = false;

	if (stop_was_asked())
		return error_new("stopped before the recording began");
	forget_gone_targets(recorder);
	if (target->records_command || target->everything)
		return NULL;
	vec_for_each(member, &target->members)
		any_lives |= !member->gone && member->id != (uint32_t)target->launch.pid;
	if (any_lives && !target_has_ended(target))
		return NULL;
	return error_new("cannot record %s: it ended before the recording began",
			 target->description);
}

static struct error *open_window(struct recorder *recorder)
{
	struct record_info info = { .target = feed_string(&recorder->feed,
							  recorder->target.description) };

	programs_control(recorder->programs)->emitting = true;
	info.skew_ns = channels_start_sampling(recorder->channels);
	set_cut(recorder, 0);
	info.start_ns = recorder->start_ns = recorder->intake.cut_ns;
	info.start_unix_ns = unix_ns_of(info.start_ns);
	recorder->threads.start_ns = recorder->trigger.armed_ns = info.start_ns;
	info.launched = recorder->target.records_command;
	request_hooks_start(&recorder->requests.hooks, info.start_ns,
			    recorder->options->trigger.after_ns ?: UINT64_MAX);
	recorder->go_tracer.start_ns = info.start_ns;
	costs_start(&recorder->costs);
	sleep_past_cut(recorder);
	/* Before anything is written, so that a command which cannot start leaves no trace. */
	TRY(check_worth_starting(recorder));
	if (recorder->target.launch.pid)
		TRY(launch_release(&recorder->target.launch));
	preface_put(&recorder->feed, info, recorder->options, recorder->sampling,
		    recorder->channels);
	TRY(checkpoint_and_go_on(recorder));
	priority_begin_recording(&recorder->governor.priority, clock_ns(CLOCK_MONOTONIC));
	governor_before_drain(
		&recorder->governor,
		&(struct workload_signs){ .thread_count = recorder->threads.by_serial.count });
	return NULL;
}

struct error *recorder_start(struct recorder *recorder, const struct consumer *consumer)
{
	recorder->feed.consumer = *consumer;
	TRY(load(recorder));
	recorder->kernel = kernel_names_open();
	assemble(recorder);
	if (kernel_symbols_hidden(recorder->kernel))
		feed_note(&recorder->feed, "kernel addresses were hidden, so kernel frames have no "
					   "names and wakers are unknown; see `offcpu check`");
	TRY(place_probes(recorder));
	TRY(programs_attach(recorder->programs, recorder->kernel));
	vec_for_each(member, &recorder->target.members)
		if (member->pid_fd >= 0)
			TRY(recorder_watch(recorder, member->pid_fd));
	request_log_init(&recorder->requests, programs_skeleton(recorder->programs),
			 &recorder->threads);
	privileges_drop(recorder->options->goroutines || recorder->options->spans.count);
	TRY(meet_threads(recorder));
	task_sampler_prepare(&recorder->tasks);
	TRY(request_hooks_meet_sockets(&recorder->requests.hooks));
	return open_window(recorder);
}

/* Returns whether anything but a ring is readable. */
static bool wait_for_work(struct recorder *recorder, uint64_t *late_ns)
{
	struct epoll_event ready[64];
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t due_ns = MIN(recorder->next_tick_ns, recorder->tasks.due_ns);
	uint64_t until_ns = MAX(MIN(recorder->intake.cut_ns, due_ns), now_ns);
	int count = epoll_wait(recorder->epoll_fd, ready, ARRAY_SIZE(ready),
			       (int)howmany(until_ns - now_ns, NS_PER_MS));
	bool by_ring = false, by_other = false;

	for (int i = 0; i < count; i++) {
		by_ring |= !ready[i].data.ptr;
		by_other |= ready[i].data.ptr == recorder;
	}
	/* The rest is news of mappings, which any process on the machine can make without end. */
	if (count > 0 && !by_ring && !by_other)
		sleep_until(MIN(recorder->woken_ns + NS_PER_MS / 2, until_ns));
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
		recorder->next_tick_ns = now_ns + TICK_MS * NS_PER_MS;
		forget_gone_targets(recorder);
		programs_control(recorder->programs)->cgroup_id =
			target_follow_cgroup(&recorder->target);
		TRY(channels_follow_hotplug(recorder->channels));
		channels_vary_sampling(recorder->channels);
	}
	if (now_ns >= recorder->intake.cut_ns && recorder->checkpoint_ns < recorder->intake.cut_ns)
		TRY(checkpoint_and_go_on(recorder));
	/* Straight on to another drain. */
	if (!had_ended && target_has_ended(&recorder->target))
		recorder->next_tick_ns = now_ns;
	*over = recorder->checkpoint_ns >= end_ns_of(recorder) ||
		(had_ended && !has_threads_left(recorder));
	return TAKE(recorder->feed.error);
}

/* Brings the cut forward to now, after any checkpoint that is due or about to be. */
static struct error *cut_now(struct recorder *recorder)
{
	if (recorder->checkpoint_ns < end_ns_of(recorder) &&
	    recorder->intake.cut_ns < clock_ns(CLOCK_MONOTONIC) + 10 * cut_lead_ns)
		TRY(checkpoint_and_go_on(recorder));
	if (recorder->checkpoint_ns < end_ns_of(recorder))
		set_cut(recorder, 0);
	return NULL;
}

struct error *recorder_checkpoint(struct recorder *recorder)
{
	TRY(cut_now(recorder));
	return recorder->checkpoint_ns < end_ns_of(recorder) ? checkpoint_and_go_on(recorder)
							     : NULL;
}

char *recorder_take_trigger(struct recorder *recorder)
{
	return TAKE(recorder->trigger.fired);
}

void recorder_note(struct recorder *recorder, const char *text)
{
	feed_note(&recorder->feed, text);
}

struct error *recorder_finish(struct recorder *recorder)
{
	struct record record = { .type = RECORD_END };

	TRY(cut_now(recorder));
	sleep_past_cut(recorder);
	record.end.skew_ns = channels_stop_sampling(recorder->channels);
	if (recorder->checkpoint_ns < recorder->intake.cut_ns)
		TRY(write_checkpoint(recorder, true));
	programs_control(recorder->programs)->emitting = false;
	feed_put(&recorder->feed, &record);
	return TAKE(recorder->feed.error);
}

int recorder_end_command(struct recorder *recorder, bool was_interrupted)
{
	enum launch_ending ending = was_interrupted ? LAUNCH_INTERRUPTED : LAUNCH_STOPPED;

	if (!was_interrupted && recorder->checkpoint_ns >= end_ns_of(recorder))
		ending = LAUNCH_TIME_IS_UP;
	return launch_finish(&recorder->target.launch, ending);
}

int recorder_await_command(struct recorder *recorder, int signal_fd)
{
	CLEANUP(launch_deinit) struct launch launch = recorder->target.launch;
	uint64_t end_ns = end_ns_of(recorder);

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

/* recorder_start(): from loading the programs to the first checkpoint. */
#include "base/stop_signals.h"
#include "base/units.h"
#include "record/bpf/kernel_names.h"
#include "record/checkpoint.h"
#include "record/preface.h"
#include "record/privileges.h"
#include "record/recorder.h"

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
		       recorder->programs);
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
		.governor = &recorder->governor,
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
		   &recorder->governor, !options->no_overhead);
	recorder->governor.feed = feed;
	recorder->governor.programs = recorder->programs;
	recorder->governor.sampling = recorder->sampling;
	recorder->governor.channels = recorder->channels;
	governor_start(&recorder->governor, options);
	wait_sampler_init(&recorder->wait_sampler, &recorder->snapshot, &recorder->governor);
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

static struct error *take_snapshot_now(struct recorder *recorder)
{
	checkpoint_set_cut(recorder, 0);
	checkpoint_sleep_past_cut(recorder);
	TRY(wait_sampler_pass(&recorder->wait_sampler));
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

/* An empty recording would take the place of an earlier one. */
static struct error *check_worth_starting(struct recorder *recorder)
{
	const struct target *target = &recorder->target;
	bool any_lives = false;

	if (stop_was_asked())
		return error_new("stopped before the recording began");
	recorder_forget_gone_targets(recorder);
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
	checkpoint_set_cut(recorder, 0);
	info.start_ns = recorder->start_ns = recorder->intake.cut_ns;
	info.start_unix_ns = unix_ns_of(info.start_ns);
	recorder->threads.start_ns = recorder->trigger.armed_ns = info.start_ns;
	info.interrupt_ns = recorder->governor.interrupt_ns;
	info.launched = recorder->target.records_command;
	request_hooks_start(&recorder->requests.hooks, info.start_ns,
			    recorder->options->trigger.after_ns ?: UINT64_MAX);
	recorder->go_tracer.start_ns = info.start_ns;
	costs_start(&recorder->costs);
	checkpoint_sleep_past_cut(recorder);
	/* Before anything is written, so that a command which cannot start leaves no trace. */
	TRY(check_worth_starting(recorder));
	if (recorder->target.launch.pid)
		TRY(launch_release(&recorder->target.launch));
	preface_put(&recorder->feed, info, recorder->options, recorder->sampling,
		    recorder->channels);
	governor_begin_recording(&recorder->governor, info.start_ns);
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
	recorder->kernel = kernel_names_open(programs_are_compat(recorder->programs));
	assemble(recorder);
	if (kernel_symbols_hidden(recorder->kernel))
		feed_note(&recorder->feed, "kernel addresses were hidden, so kernel frames have no "
					   "names and wakers are unknown; see `offcpu check`");
	if (recorder->options->sample_only)
		feed_note(&recorder->feed,
			  "--sample-only has exact totals, but no wakers, requests or counts of "
			  "short waits, and a wait may have lasted until the next sample");
	TRY(place_probes(recorder));
	TRY(programs_attach(recorder->programs, recorder->kernel));
	vec_for_each(member, &recorder->target.members)
		if (member->pid_fd >= 0)
			TRY(recorder_watch(recorder, member->pid_fd));
	request_log_init(&recorder->requests, programs_skeleton(recorder->programs),
			 &recorder->threads);
	if (!recorder->options->sample_only)
		request_log_attach(&recorder->requests);
	privileges_drop(recorder->options->goroutines || recorder->options->spans.count);
	TRY(meet_threads(recorder));
	task_sampler_prepare(&recorder->tasks);
	TRY(request_hooks_meet_sockets(&recorder->requests.hooks));
	return open_window(recorder);
}

#include "output/labels.h"
#include "output/text/report.h"
#include "output/text/report_tasks.h"
#include "output/text/request_json.h"

enum {
	/* A busy program has about as many on-CPU stacks as samples; `flame` has them all. */
	CPU_GROUPS_MAX = 1000
};

struct writer {
	struct json json;
	struct labels labels;
	const struct summary *summary;
	const struct recording *recording;
};

static void put_stack(struct writer *writer, stack_id stack)
{
	json_stack(&writer->json, "stack", &writer->labels, stack);
}

static void put_totals(struct json *json, const struct totals *totals)
{
	json_uint(json, "on_cpu_ns", totals->ns[STATE_ON_CPU]);
	json_uint(json, "runnable_ns", totals->ns[STATE_RUNNABLE]);
	json_uint(json, "blocked_ns", totals->ns[STATE_BLOCKED]);
}

static void put_identity(struct writer *writer, thread_index index)
{
	const struct thread *thread = &writer->recording->threads.items[index];

	json_uint(&writer->json, "pid", thread->pid);
	json_uint(&writer->json, "tid", thread->tid);
	json_name(&writer->json, "comm", &writer->labels, thread->comm);
	if (writer->recording->many_hosts)
		json_name(&writer->json, "host", &writer->labels,
			  recording_host_of(writer->recording, index));
}

static void put_recording(struct writer *writer)
{
	const struct recording *recording = writer->recording;
	const struct record_info *info = &recording->sources.items[0].info;
	struct json *json = &writer->json;

	json_uint(json, "start_ns", recording->start_ns);
	json_uint(json, "start_unix_ns", recording->start_unix_ns);
	json_uint(json, "duration_ns", recording->end_ns - recording->start_ns);
	json_name(&writer->json, "sampling_event", &writer->labels, info->sampling_event);
	json_bool(json, "complete", recording->complete);
	json_name(&writer->json, "host", &writer->labels, info->host);
	json_name(&writer->json, "kernel", &writer->labels, info->kernel);
	json_name(&writer->json, "target", &writer->labels, info->target);
	json_uint(json, "threshold_ns", writer->summary->threshold_ns);
	json_uint(json, "highest_threshold_ns",
		  MAX(recording->highest_threshold_ns, writer->summary->threshold_ns));
	json_uint(json, "skew_ns", writer->summary->skew_ns);
}

static void put_periods(struct json *json, const char *key, struct period_range periods)
{
	json_begin_object(json, key);
	json_uint(json, "min_ns", periods.least_ns);
	json_uint(json, "max_ns", periods.most_ns);
	json_end_object(json);
}

static void put_sampling(struct json *json, const struct recording *recording)
{
	const struct record_info *info = &recording->sources.items[0].info;

	json_begin_object(json, "sampling");
	json_double(json, "budget", info->budget_ppm / 1e6);
	json_uint(json, "interrupt_ns", info->interrupt_ns);
	put_periods(json, "on_cpu_period", recording->sample_periods);
	put_periods(json, "wait_period", recording->wait_periods);
	json_uint(json, "sample_only_ns", recording->sample_only_ns);
	json_end_object(json);
}

static void put_samples(struct json *json, const struct sample_sums *samples, uint64_t all_ns)
{
	json_uint(json, "samples", samples->count);
	json_uint(json, "error_ns", sample_error_ns(samples, all_ns));
}

static void put_findings(struct json *json, const struct findings *findings)
{
	json_begin_array(json, "findings");
	vec_for_each(finding, &findings->list) {
		json_begin_object(json, NULL);
		json_string(json, "kind", finding->kind);
		json_string(json, "title", finding->title);
		json_begin_array(json, "evidence");
		vec_for_each(line, &finding->evidence)
			json_string(json, NULL, *line);
		json_end_array(json);
		json_string(json, "command", finding->command ?: "");
		if (finding->gain.measure) {
			json_begin_object(json, "gain");
			json_string(json, "measure", finding->gain.measure);
			json_uint(json, "now_ns", finding->gain.now_ns);
			json_uint(json, "without_ns", finding->gain.without_ns);
			json_end_object(json);
		}
		json_end_object(json);
	}
	json_end_array(json);
}

static void put_launch(struct writer *writer)
{
	const struct launched *launch = &writer->summary->launch;
	struct json *json = &writer->json;

	json_begin_object(json, "launch");
	json_uint(json, "duration_ns", launch->interval.to_ns - launch->interval.from_ns);
	json_double(json, "parallelism", launch->parallelism);
	json_begin_array(json, "critical_path");
	vec_for_each(program, &launch->programs) {
		json_begin_object(json, NULL);
		json_name(json, "name", &writer->labels, program->name);
		json_uint(json, "total_ns", program->ns);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void put_threads(struct writer *writer)
{
	struct json *json = &writer->json;

	json_begin_array(json, "threads");
	vec_for_each(index, &writer->summary->threads) {
		const struct thread *thread = &writer->recording->threads.items[*index];

		json_begin_object(json, NULL);
		put_identity(writer, *index);
		if (thread_has_inner_ids(thread)) {
			json_uint(json, "inner_pid", thread->inner_pid);
			json_uint(json, "inner_tid", thread->inner_tid);
		}
		json_name(json, "label", &writer->labels, thread->label);
		json_bool(json, "kernel_thread", thread->kernel_thread);
		json_uint(json, "wall_ns", totals_sum(&thread->totals));
		put_totals(json, &thread->totals);
		json_uint(json, "idle_ns", writer->summary->idle_ns[*index]);
		json_uint(json, "switches", thread->switches);
		json_end_object(json);
	}
	json_end_array(json);
}

static void put_amounts(struct json *json, const struct wait_group *group)
{
	json_uint(json, "total_ns", group_total_ns(group));
	json_uint(json, "count", group_count(group));
	if (group->has_uncounted)
		json_bool(json, "has_uncounted", true);
	json_uint(json, "max_ns", group->max_ns);
	json_uint(json, "threads", group->threads.count);
}

static void put_waits(struct writer *writer, const char *key, const wait_groups *groups,
		      bool with_stacks)
{
	struct json *json = &writer->json;

	json_begin_array(json, key);
	vec_for_each(group, groups) {
		json_begin_object(json, NULL);
		json_string(json, "reason", reason_name(group->reason));
		json_wait_object(&writer->json, &writer->labels, group->object);
		put_amounts(json, group);
		json_bool(json, "idle", group->idle);
		json_string(json, "rule",
			    idle_rule_name(writer->summary->selection.idle, writer->summary->graph,
					   group->longest, group->stack, group->blocked_ns,
					   group->idle));
		json_uint(json, "delay_ns", group_delay_ns(group));
		json_uint(json, "blocked_ns", group->blocked_ns);
		json_uint(json, "runnable_ns", group->runnable_ns);
		json_uint(json, "sampled_ns", group->sampled_ns);
		put_samples(json, &group->samples, writer->summary->waits.sampled_ns);
		json_name(&writer->json, "comm", &writer->labels, group->threads.comm);
		if (with_stacks)
			put_stack(writer, group->stack);
		json_end_object(json);
	}
	json_end_array(json);
}

static void put_reasons(struct writer *writer)
{
	struct json *json = &writer->json;

	json_begin_array(json, "reasons");
	vec_for_each(group, &writer->summary->waits.reasons) {
		json_begin_object(json, NULL);
		json_string(json, "reason", reason_name(group->reason));
		json_string(json, "state",
			    state_name(group->blocked_ns ? STATE_BLOCKED : STATE_RUNNABLE));
		json_string(json, "sleep_kind", sleep_kind_name(group->sleep_kind));
		put_amounts(json, group);
		json_uint(json, "idle_ns", group->idle_ns);
		json_end_object(json);
	}
	json_end_array(json);
}

static void put_lock(struct writer *writer, const struct lock *lock)
{
	struct json *json = &writer->json;

	json_begin_object(json, NULL);
	json_wait_object(&writer->json, &writer->labels, lock->object);
	json_string(json, "reason", reason_name(lock->reason));
	json_uint(json, "waiters", lock->waiters.count);
	json_uint(json, "total_ns", lock->total_ns);
	json_uint(json, "count", lock->count);
	json_uint(json, "p50_ns", lock->p50_ns);
	json_uint(json, "p99_ns", lock->p99_ns);
	json_uint(json, "max_ns", lock->max_ns);
	put_stack(writer, lock->stack);
	json_begin_array(json, "released_by");
	vec_for_each(release, &lock->releases) {
		json_begin_object(json, NULL);
		json_name(&writer->json, "comm", &writer->labels, release->comm);
		json_uint(json, "count", release->count);
		json_uint(json, "total_ns", release->waited_ns);
		put_stack(writer, release->stack);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void put_holder(struct writer *writer, const struct cpu_holder *holder)
{
	static const char *const kinds[] = { [HOLDER_TASK] = "thread",
					     [HOLDER_IDLE_CPU] = "idle",
					     [HOLDER_THROTTLE] = "throttled",
					     [HOLDER_UNKNOWN] = "unknown" };
	struct json *json = &writer->json;

	json_begin_object(json, NULL);
	json_string(json, "kind", kinds[holder->kind]);
	json_uint(json, "total_ns", holder->ns);
	if (holder->kind == HOLDER_TASK) {
		json_uint(json, "pid", holder->task.pid);
		json_name(&writer->json, "comm", &writer->labels, holder->task.comm);
		json_name(json, "label", &writer->labels, holder->task.label);
		json_bool(json, "recorded", holder->task.thread);
	}
	json_cgroup(json, &writer->labels, holder->cgroup);
	json_end_object(json);
}

static void put_deadlock(struct writer *writer, const struct deadlock *deadlock)
{
	const struct thread *threads = writer->recording->threads.items;
	struct json *json = &writer->json;

	json_begin_object(json, NULL);
	json_begin_array(json, "tids");
	vec_for_each(wait, &deadlock->waits)
		json_uint(json, NULL, threads[(*wait)->thread].tid);
	json_end_array(json);
	json_uint(json, "time_ns", deadlock->seen.from_ns);
	json_bool(json, "began_before", deadlock->began_before);
	json_begin_array(json, "threads");
	vec_for_each(wait, &deadlock->waits) {
		json_begin_object(json, NULL);
		put_identity(writer, (*wait)->thread);
		json_wait_object(&writer->json, &writer->labels, (*wait)->waiter->cause.object);
		json_uint(json, "owner_tid", threads[(*wait)->waiter->lock_owner].tid);
		put_stack(writer, (*wait)->waiter->cause.stack);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void put_pauses(struct writer *writer)
{
	pause_group_vec groups = pause_groups_of(writer->summary->graph);
	struct json *json = &writer->json;

	json_begin_array(json, "pauses");
	vec_for_each(group, &groups) {
		const struct pause *pause = &group->longest;

		json_begin_object(json, NULL);
		json_uint(json, "pid", writer->recording->threads.items[pause->thread].pid);
		json_name(json, "operation", &writer->labels, pause->operation);
		json_name(json, "cause", &writer->labels, pause->cause);
		json_bool(json, "collects_garbage", pause->collects_garbage);
		json_uint(json, "count", group->count);
		json_uint(json, "total_ns", group->total_ns);
		json_uint(json, "max_ns", pause->duration_ns);
		if (pause->requester != NO_THREAD) {
			json_begin_object(json, "requester");
			put_identity(writer, pause->requester);
			put_stack(writer, pause->stack);
			json_end_object(json);
		}
		json_end_object(json);
	}
	json_end_array(json);
	vec_deinit(&groups);
}

static void put_span(struct writer *writer, const struct span_stats *stats)
{
	static const char *const classes[CALL_CLASS_COUNT] = { "slowest", "typical" };
	struct json *json = &writer->json;

	json_begin_object(json, NULL);
	json_name(&writer->json, "name", &writer->labels, stats->name);
	json_uint(json, "count", stats->calls.count);
	json_uint(json, "p50_ns", stats->p50_ns);
	json_uint(json, "p90_ns", stats->p90_ns);
	json_uint(json, "p99_ns", stats->p99_ns);
	json_uint(json, "max_ns", stats->max_ns);
	json_uint(json, "unfinished", stats->unfinished);
	json_uint(json, "total_ns", totals_sum(&stats->spent));
	put_totals(json, &stats->spent);
	for (size_t i = 0; i < CALL_CLASS_COUNT; i++) {
		json_begin_object(json, classes[i]);
		json_uint(json, "count", stats->class_count[i]);
		put_totals(json, &stats->class_mean[i]);
		json_end_object(json);
	}
	json_begin_array(json, "stacks");
	vec_for_each(stack, &stats->stacks) {
		json_begin_object(json, NULL);
		json_string(json, "state", state_name(stack->state));
		json_string(json, "reason", reason_name(stack->reason));
		json_uint(json, "slowest_ns", stack->mean_ns[CALLS_SLOWEST]);
		json_uint(json, "typical_ns", stack->mean_ns[CALLS_TYPICAL]);
		put_stack(writer, stack->stack);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void put_counts(struct writer *writer, const char *key, const struct cpu_group *group)
{
	const struct recording *recording = writer->recording;
	double ipc;

	json_begin_object(&writer->json, key);
	for (size_t i = 0; i < recording->counter_count; i++)
		json_uint(&writer->json, labels_text(&writer->labels, recording->counters[i]),
			  group->counters[i]);
	json_end_object(&writer->json);
	if (cpu_group_ipc(group, recording, &ipc))
		json_double(&writer->json, "ipc", ipc);
}

static void put_counters(struct writer *writer)
{
	const struct cpu_tables *cpu = &writer->summary->cpu;
	struct json *json = &writer->json;

	json_begin_object(json, "counters");
	put_counts(writer, "totals", &cpu->all);
	json_uint(json, "enabled_ns", writer->recording->counters_enabled_ns);
	json_uint(json, "running_ns", writer->recording->counters_running_ns);
	json_begin_array(json, "functions");
	for (size_t i = 0; i < MIN(cpu->functions.count, CPU_GROUPS_MAX); i++) {
		const struct cpu_group *group = &cpu->functions.items[i];
		frame_id frame = catalog_stack(writer->recording->catalog, group->stack).frame;

		json_begin_object(json, NULL);
		json_string(json, "name", labels_frame(&writer->labels, frame));
		json_uint(json, "on_cpu_ns", group->ns);
		put_counts(writer, "counters", group);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void put_cpu_stacks(struct writer *writer)
{
	const struct cpu_tables *cpu = &writer->summary->cpu;
	struct json *json = &writer->json;

	json_begin_array(json, "cpu_stacks");
	for (size_t i = 0; i < MIN(cpu->stacks.count, CPU_GROUPS_MAX); i++) {
		const struct cpu_group *group = &cpu->stacks.items[i];

		json_begin_object(json, NULL);
		json_uint(json, "total_ns", group->ns);
		json_uint(json, "kernel_ns", group->kernel_ns);
		put_samples(json, &group->samples, cpu->all.ns);
		json_uint(json, "delay_ns", group->ns + group->behind_ns);
		json_name(&writer->json, "comm", &writer->labels, group->threads.comm);
		put_stack(writer, group->stack);
		json_end_object(json);
	}
	json_end_array(json);
}

static void put_histogram(struct json *json, const struct summary *summary)
{
	json_begin_array(json, "histogram");
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		json_begin_object(json, NULL);
		json_uint(json, "from_ns", histogram_floor_ns(i));
		json_uint(json, "count", summary->histogram[i]);
		json_end_object(json);
	}
	json_end_array(json);
}

static void put_overhead(struct writer *writer)
{
	const struct record_overhead *measured = &writer->recording->overhead;
	const struct overhead_summary *overhead = &writer->summary->overhead;
	struct json *json = &writer->json;

	json_begin_object(json, "overhead");
	json_uint(json, "wakeups", measured->wakeups);
	json_uint(json, "bytes", measured->ring_bytes);
	json_uint(json, "bpf_ns", overhead->bpf_ns);
	json_uint(json, "recorder_cpu_ns", measured->recorder_cpu_ns);
	json_uint(json, "peak_memory_bytes", measured->peak_memory_bytes);
	json_uint(json, "file_bytes", writer->recording->file_bytes);
	json_double(json, "share", overhead->share);
	json_double(json, "bpf_share", overhead->bpf_share);
	json_double(json, "recorder_share", overhead->recorder_share);
	json_bool(json, "may_distort", overhead->slows_target || overhead->recorder_distorts);
	json_begin_array(json, "programs");
	vec_for_each(cost, &writer->recording->program_costs) {
		json_begin_object(json, NULL);
		json_name(&writer->json, "name", &writer->labels, cost->name);
		json_uint(json, "runs", cost->runs);
		json_uint(json, "total_ns", cost->ns);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void put_quality(struct writer *writer)
{
	const struct stack_quality *stacks = &writer->summary->stacks;
	struct json *json = &writer->json;

	json_begin_object(json, "stacks");
	json_double(json, "whole_share", stacks->whole_share);
	json_double(json, "named_share", stacks->named_share);
	json_double(json, "managed_named_share", stacks->managed_named_share);
	json_uint(json, "managed_ns", stacks->managed_ns);
	json_uint(json, "unknown_managed_ns", stacks->unknown_managed_ns);
	json_uint(json, "lost_ns", stacks->lost_ns);
	json_uint(json, "unsampled_ns", stacks->unsampled_ns);
	json_end_object(json);

	json_begin_object(json, "lost");
	json_uint(json, "total", recording_lost_count(writer->recording));
	for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
		json_uint(json, loss_name(loss), writer->recording->lost[loss]);
	json_end_object(json);

	json_begin_array(json, "notes");
	vec_for_each(note, &writer->recording->notes)
		json_name(&writer->json, NULL, &writer->labels, note->text);
	json_end_array(json);
}

#define PUT_EACH(writer, key, vec, put)                                                            \
	do {                                                                                       \
		json_begin_array(&(writer)->json, key);                                            \
		vec_for_each(item_, vec)                                                           \
			put(writer, item_);                                                        \
		json_end_array(&(writer)->json);                                                   \
	} while (0)

void report_print_json(FILE *out, const struct summary *summary, const struct findings *findings)
{
	const struct recording *recording = summary->graph->recording;
	struct writer writer = { .json = { .out = out, .lazy = true },
				 .labels = { .recording = recording },
				 .summary = summary,
				 .recording = recording };

	json_begin_object(&writer.json, NULL);
	put_recording(&writer);
	put_sampling(&writer.json, recording);
	put_findings(&writer.json, findings);
	if (summary->launch.thread != NO_THREAD)
		put_launch(&writer);
	put_threads(&writer);
	put_waits(&writer, "waits", &summary->waits.waits, true);
	report_put_tasks(&writer.json, &writer.labels, &summary->tasks);
	put_reasons(&writer);
	put_waits(&writer, "objects", &summary->waits.objects, false);
	PUT_EACH(&writer, "locks", &summary->locks.list, put_lock);
	put_pauses(&writer);
	PUT_EACH(&writer, "run_queue", &summary->waits.cpu_holders, put_holder);
	PUT_EACH(&writer, "deadlocks", &summary->deadlocks.list, put_deadlock);
	PUT_EACH(&writer, "spans", &summary->spans.list, put_span);
	request_json_put(&writer.json, &writer.labels, summary);
	put_cpu_stacks(&writer);
	put_histogram(&writer.json, summary);
	if (recording->counter_count)
		put_counters(&writer);
	put_quality(&writer);
	if (recording->has_overhead)
		put_overhead(&writer);
	json_end_object(&writer.json);
	labels_deinit(&writer.labels);
}

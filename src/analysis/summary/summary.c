#include "analysis/summary/summary.h"

/* The overhead may distort the result from these shares on. */
#define DISTORTING_SHARE_OF_TARGET 0.05
#define NOTICEABLE_SHARE_OF_DURATION 0.03
#define DISTORTING_SHARE_OF_MACHINE 0.25

struct quality_sums {
	const struct wait_graph *graph;
	uint64_t all_ns, whole_ns, lost_ns, unsampled_ns, managed_ns, unknown_ns;
	double frames, named_frames, managed_frames, unknown_frames;
};

static void add_thread(struct summary *summary, thread_index index)
{
	const struct wait_graph *graph = summary->graph;
	const struct thread *thread = &graph->recording->threads.items[index];
	const struct idle_rule *idle = summary->selection.idle;
	const bool *verdicts = idle_rule_verdicts(idle) + graph->first_wait[index];
	const struct lane *lane = graph_lane(graph, index);

	vec_push(&summary->threads, index);
	totals_add(&summary->totals, &thread->totals);
	summary->switches += thread->switches;
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		summary->histogram[i] += graph->recording->histograms.items[index].counts[i];
	for (size_t i = 0; i < lane->waits.count; i++)
		if (verdicts[i] && !lane->waits.items[i].other_name)
			summary->idle_ns[index] += wait_length_ns(&lane->waits.items[i]);
	vec_for_each(sample, &lane->samples)
		if (!sample->other_name && sample_is_idle(idle, sample))
			summary->idle_ns[index] += sample->weight_ns;
	summary->all_idle_ns += summary->idle_ns[index];
}

static void add_quality(struct quality_sums *sums, stack_id stack, uint64_t ns)
{
	const struct catalog *catalog = sums->graph->recording->catalog;
	const struct stack_traits *traits = &sums->graph->traits[stack];
	string_id innermost = catalog_frame(catalog, catalog_stack(catalog, stack).frame)->name;

	if (!traits->depth && !strcmp(catalog_string(catalog, innermost), MARKER_UNSAMPLED)) {
		sums->unsampled_ns += ns;
		return;
	}
	sums->all_ns += ns;
	sums->whole_ns += traits->whole ? ns : 0;
	sums->lost_ns += traits->depth ? 0 : ns;
	sums->frames += (double)ns * traits->depth;
	sums->named_frames += (double)ns * traits->named_depth;
	sums->managed_ns += traits->managed_depth ? ns : 0;
	sums->unknown_ns += traits->unknown_depth ? ns : 0;
	sums->managed_frames += (double)ns * traits->managed_depth;
	sums->unknown_frames += (double)ns * traits->unknown_depth;
}

static void add_sample_quality(void *context, const struct sample *sample)
{
	add_quality(context, sample->stack, sample->weight_ns);
}

static struct stack_quality quality_of(const struct summary *summary)
{
	struct quality_sums sums = { .graph = summary->graph };

	vec_for_each(group, &summary->waits.waits)
		add_quality(&sums, group->stack, group_total_ns(group));
	selection_each_running(&summary->selection, add_sample_quality, &sums);
	return (struct stack_quality){
		.whole_share = sums.all_ns ? ratio_of(sums.whole_ns, sums.all_ns) : 1,
		.named_share = sums.frames > 0 ? sums.named_frames / sums.frames : 1,
		.managed_named_share =
			sums.managed_ns ? 1 - sums.unknown_frames / sums.managed_frames : 1,
		.managed_ns = sums.managed_ns,
		.unknown_managed_ns = sums.unknown_ns,
		.lost_ns = sums.lost_ns,
		.unsampled_ns = sums.unsampled_ns,
	};
}

static struct overhead_summary overhead_of(const struct recording *recording)
{
	struct overhead_summary overhead = { 0 };
	uint64_t recorder_ns = recording->overhead.recorder_cpu_ns, on_cpu_ns = 0;
	uint32_t cpus = 1;

	vec_for_each(cost, &recording->program_costs)
		overhead.bpf_ns += cost->ns;
	vec_for_each(thread, &recording->threads)
		on_cpu_ns += thread->task_kind == TASK_THREAD ? thread_on_cpu_ns(thread) : 0;
	vec_for_each(source, &recording->sources)
		cpus = MAX(cpus, source->info.cpu_count);

	/* The recorder is in the target's way only as far as that wants all the CPUs. */
	double busy = MIN(ratio_of(on_cpu_ns / cpus, recording->recorded_ns), 1);
	uint64_t cost_ns = recording->overhead.target_ns + (uint64_t)(busy * (double)recorder_ns);

	overhead.share = ratio_of(cost_ns, on_cpu_ns);
	overhead.bpf_share = ratio_of(recording->overhead.target_ns, on_cpu_ns);
	overhead.recorder_share = ratio_of(recorder_ns, on_cpu_ns);
	/* Beside a target that hardly runs any cost looks large, and changes nothing. */
	overhead.slows_target =
		overhead.share >= DISTORTING_SHARE_OF_TARGET &&
		ratio_of(cost_ns, recording->recorded_ns) >= NOTICEABLE_SHARE_OF_DURATION;
	overhead.recorder_distorts =
		ratio_of(recorder_ns / cpus, recording->recorded_ns) >= DISTORTING_SHARE_OF_MACHINE;
	return overhead;
}

struct builders {
	struct wait_table_builder *tables;
	struct lock_builder *locks;
};

static void add_share(void *context, const struct wait_share *share)
{
	const struct builders *builders = context;

	wait_tables_add(builders->tables, share);
	locks_add(builders->locks, share);
}

/* In one pass, since the waits are far too many for the cache. */
static void add_waits(struct summary *summary)
{
	struct builders builders = { wait_tables_begin(&summary->waits, summary->graph),
				     locks_begin(&summary->locks, summary->graph) };

	selection_each_wait(&summary->selection, add_share, &builders);
	wait_tables_finish(builders.tables);
	locks_finish(builders.locks);
}

void summary_init(struct summary *summary, const struct wait_graph *graph,
		  const struct idle_rule *idle, const struct filter *filter)
{
	*summary = (struct summary){
		.graph = graph,
		.idle_ns = xcalloc(graph_thread_count(graph) + 1, sizeof(uint64_t)),
		.threshold_ns = recording_threshold_ns(graph->recording),
		.overhead = overhead_of(graph->recording),
	};
	vec_for_each(source, &graph->recording->sources)
		summary->skew_ns =
			MAX(summary->skew_ns, MAX(source->info.skew_ns, source->end_skew_ns));
	selection_init(&summary->selection, graph, idle, filter);
	for (thread_index i = 0; i < graph_thread_count(graph); i++)
		if (thread_is_counted(&graph->recording->threads.items[i]))
			add_thread(summary, i);
	add_waits(summary);
	task_table_init(&summary->tasks, &summary->selection);
	cpu_tables_init(&summary->cpu, &summary->selection);
	deadlocks_init(&summary->deadlocks, graph, false);
	spans_init(&summary->spans, graph);
	requests_init(&summary->requests, graph);
	stalls_init(&summary->stalls, graph);
	launched_init(&summary->launch, graph);
	summary->stacks = quality_of(summary);
}

bool summary_serves(const struct summary *summary)
{
	uint64_t count = 0;

	vec_for_each(stats, &summary->requests.list)
		count += stats->role == REQUEST_SERVED ? stats->count : 0;
	return count > summary->graph->recording->recorded_ns / NS_PER_S + 1;
}

void summary_deinit(struct summary *summary)
{
	selection_deinit(&summary->selection);
	vec_deinit(&summary->threads);
	free(TAKE(summary->idle_ns));
	wait_tables_deinit(&summary->waits);
	task_table_deinit(&summary->tasks);
	cpu_tables_deinit(&summary->cpu);
	locks_deinit(&summary->locks);
	deadlocks_deinit(&summary->deadlocks);
	spans_deinit(&summary->spans);
	requests_deinit(&summary->requests);
	stalls_deinit(&summary->stalls);
	launched_deinit(&summary->launch);
}

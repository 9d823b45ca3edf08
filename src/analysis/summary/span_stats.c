#include "analysis/summary/span_stats.h"

#include "analysis/scan/keyed.h"

struct builder {
	const struct wait_graph *graph;
	struct span_stats *stats;
	struct key_index stacks;
	enum call_class class;
};

static void add_time(struct builder *builder, stack_id stack, enum state state, enum reason reason,
		     uint64_t ns)
{
	if (!ns)
		return;
	/* A few calls have few samples, which kernel frames would scatter further. */
	stack = graph_place(builder->graph, stack);

	struct span_stack *entry = keyed_item(&builder->stats->stacks, &builder->stacks, stack,
					      key_of_two(state, reason));

	entry->stack = stack;
	entry->state = state;
	entry->reason = reason;
	entry->mean_ns[builder->class] += ns;
}

static void add_call(struct builder *builder, const struct span *call)
{
	const struct lane *lane = graph_lane(builder->graph, call->thread);
	struct interval during = { call->start_ns, call->start_ns + totals_sum(&call->spent) };

	for (size_t i = graph_wait_at(builder->graph, call->thread, during.from_ns);
	     i < lane->waits.count && lane->waits.items[i].start_ns < during.to_ns; i++) {
		const struct wait *wait = &lane->waits.items[i];

		add_time(builder, wait->waiter->cause.stack, STATE_BLOCKED,
			 wait->waiter->cause.reason,
			 interval_overlap(during, wait->start_ns, wait->blocked_ns));
		add_time(builder, wait->waiter->cause.stack, STATE_RUNNABLE,
			 wait->waiter->cause.queue_reason,
			 interval_overlap(during, wait_woken_ns(wait), wait->runnable_ns));
	}
	for (size_t i = lane_sample_at(lane, during.from_ns);
	     i < lane->samples.count && lane->samples.items[i].time_ns < during.to_ns; i++) {
		const struct sample *sample = &lane->samples.items[i];

		/* A sample can weigh more than the whole of a short call spent in its state. */
		if (!sample->made_up)
			add_time(builder, sample->stack, sample->state, sample->reason,
				 builder->class == CALLS_SLOWEST
					 ? MIN(sample->weight_ns, call->spent.ns[sample->state])
					 : sample->weight_ns);
	}
}

static void add_class(struct builder *builder, enum call_class class, size_t first, size_t end)
{
	struct span_stats *stats = builder->stats;
	struct totals *mean = &stats->class_mean[class];

	builder->class = class;
	stats->class_count[class] = end - first;
	for (size_t i = first; i < end; i++) {
		add_call(builder, stats->calls.items[i]);
		totals_add(mean, &stats->calls.items[i]->spent);
	}
	for (enum state state = 0; state < STATE_COUNT; state++)
		mean->ns[state] = proportion(mean->ns[state], 1, end - first);
	vec_for_each(stack, &stats->stacks)
		stack->mean_ns[class] = proportion(stack->mean_ns[class], 1, end - first);
}

static int compare_calls(const void *left, const void *right)
{
	const struct span *a = *(const struct span *const *)left;
	const struct span *b = *(const struct span *const *)right;

	return COMPARE(totals_sum(&a->spent), totals_sum(&b->spent))
		       ?: COMPARE(b->start_ns, a->start_ns);
}

static int compare_stacks(const void *left, const void *right)
{
	const struct span_stack *a = left, *b = right;

	return COMPARE(span_stack_excess_ns(b), span_stack_excess_ns(a))
		       ?: COMPARE(b->mean_ns[CALLS_SLOWEST], a->mean_ns[CALLS_SLOWEST])
		       ?: COMPARE(a->stack, b->stack);
}

static int compare_totals(const void *left, const void *right)
{
	const struct span_stats *a = left, *b = right;

	return COMPARE(totals_sum(&b->spent), totals_sum(&a->spent)) ?: COMPARE(a->name, b->name);
}

/* By nearest rank. */
static size_t index_at_percentile(const struct span_stats *stats, unsigned percent)
{
	return (stats->calls.count * percent + 99) / 100 - 1;
}

static uint64_t percentile_ns(const struct span_stats *stats, unsigned percent)
{
	return totals_sum(&stats->calls.items[index_at_percentile(stats, percent)]->spent);
}

/* A busy thread is in some call at each end of the range, and those would only blur the figures.
 * But one that has outlasted all the whole calls is what the user is looking for. */
static void drop_unremarkable_parts(struct span_stats *stats)
{
	uint64_t longest_whole_ns = 0;
	size_t kept = 0;

	vec_for_each(call, &stats->calls)
		if (!(*call)->partial)
			longest_whole_ns = MAX(longest_whole_ns, totals_sum(&(*call)->spent));
	vec_for_each(call, &stats->calls) {
		if ((*call)->partial && totals_sum(&(*call)->spent) <= longest_whole_ns)
			continue;
		stats->calls.items[kept++] = *call;
		stats->unfinished += (*call)->unfinished;
		totals_add(&stats->spent, &(*call)->spent);
	}
	stats->calls.count = kept;
}

static void finish(struct span_stats *stats, const struct wait_graph *graph)
{
	struct builder builder = { .graph = graph, .stats = stats };

	drop_unremarkable_parts(stats);

	size_t count = stats->calls.count, first_slow = index_at_percentile(stats, 99);

	qsort(stats->calls.items, count, sizeof(const struct span *), compare_calls);
	stats->p50_ns = percentile_ns(stats, 50);
	stats->p90_ns = percentile_ns(stats, 90);
	stats->p99_ns = percentile_ns(stats, 99);
	stats->max_ns = percentile_ns(stats, 100);
	add_class(&builder, CALLS_SLOWEST, first_slow, count);
	add_class(&builder, CALLS_TYPICAL, count / 4, MAX(MIN(count - count / 4, first_slow), 1));
	vec_sort(&stats->stacks, compare_stacks);
	key_index_deinit(&builder.stacks);
}

void spans_init(struct spans *spans, const struct wait_graph *graph)
{
	CLEANUP(key_index_deinit) struct key_index names = { 0 };

	*spans = (struct spans){ 0 };
	for (thread_index i = 0; i < graph_thread_count(graph); i++) {
		if (!graph->recording->threads.items[i].selected)
			continue;
		vec_for_each(call, &graph_lane(graph, i)->spans) {
			if (call->other_name)
				continue;

			if (call->source != SPAN_CALL)
				continue;

			struct span_stats *stats = keyed_item(&spans->list, &names, call->name, 0);

			stats->name = call->name;
			vec_push(&stats->calls, call);
		}
	}
	vec_for_each(stats, &spans->list)
		finish(stats, graph);
	vec_sort(&spans->list, compare_totals);
}

void spans_deinit(struct spans *spans)
{
	vec_for_each(stats, &spans->list) {
		vec_deinit(&stats->calls);
		vec_deinit(&stats->stacks);
	}
	vec_deinit(&spans->list);
}

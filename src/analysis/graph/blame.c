#include "analysis/graph/blame.h"

enum {
	ANCESTORS_MAX = 64,
};

struct flow {
	const struct wait_graph *graph;
	struct blame *blame;
	/* For each lane a Fenwick tree, whose sum up to a wait is the number of threads behind the
	 * whole of that wait. What covers only a part goes straight into the blame. */
	double *trees;
	bool *has_tree;       /* by thread: whether that is not all zeros */
	double *sample_steps; /* changes in the number of threads behind, by sample_number() */
	uint64_t *covered_ns; /* how much of the end of a blocked part has threads behind it */
};

static void tree_add(struct flow *flow, thread_index thread, size_t from_index, double threads)
{
	double *tree = flow->trees + flow->graph->first_wait[thread];
	size_t count = graph_lane(flow->graph, thread)->waits.count;

	flow->has_tree[thread] = true;
	for (size_t i = from_index; i < count; i |= i + 1)
		tree[i] += threads;
}

static double threads_behind_whole(const struct flow *flow, const struct wait *wait)
{
	size_t first = flow->graph->first_wait[wait->thread];
	double threads = 0;

	if (!flow->has_tree[wait->thread])
		return 0;
	for (size_t i = wait_number(flow->graph, wait) - first + 1; i; i &= i - 1)
		threads += flow->trees[first + i - 1];
	return threads;
}

static void cover_part(struct flow *flow, const struct wait *wait, uint64_t from_ns, uint64_t to_ns,
		       double threads)
{
	size_t number = wait_number(flow->graph, wait);
	struct wait_blame *blame = &flow->blame->waits[number];
	uint64_t woken_ns = wait_woken_ns(wait);
	struct interval covered = { from_ns, to_ns };
	uint64_t blocked_ns = interval_overlap(covered, wait->start_ns, wait->blocked_ns);

	blame->blocked_ns += scaled(blocked_ns, threads);
	blame->runnable_ns +=
		scaled(interval_overlap(covered, woken_ns, wait->runnable_ns), threads);
	if (blocked_ns)
		flow->covered_ns[number] =
			MAX(flow->covered_ns[number], woken_ns - MAX(from_ns, wait->start_ns));
}

static void cover_lane(struct flow *flow, thread_index thread, uint64_t from_ns, uint64_t to_ns,
		       double threads)
{
	const struct lane *lane = graph_lane(flow->graph, thread);
	size_t first = graph_wait_at(flow->graph, thread, from_ns);
	size_t last = graph_wait_at(flow->graph, thread, to_ns);
	double *steps = flow->sample_steps + flow->graph->first_sample[thread];

	if (first < lane->waits.count)
		cover_part(flow, &lane->waits.items[first], from_ns, to_ns, threads);
	if (last > first && last < lane->waits.count)
		cover_part(flow, &lane->waits.items[last], from_ns, to_ns, threads);
	if (last > first + 1) {
		tree_add(flow, thread, first + 1, threads);
		tree_add(flow, thread, last, -threads);
	}
	steps[lane_sample_at(lane, from_ns)] += threads;
	steps[lane_sample_at(lane, to_ns)] -= threads;
}

static void cover(struct flow *flow, thread_index thread, uint64_t from_ns, uint64_t to_ns,
		  double threads)
{
	for (int i = 0; i < ANCESTORS_MAX && thread != NO_THREAD && from_ns < to_ns; i++) {
		const struct thread *about = &flow->graph->recording->threads.items[thread];

		cover_lane(flow, thread, from_ns, to_ns, threads);
		to_ns = MIN(to_ns, about->first_ns);
		thread = about->parent;
	}
}

static void pass_on(struct flow *flow, const struct wait_edge *edge, bool idle)
{
	const struct wait *wait = edge->wait;
	size_t number = wait_number(flow->graph, wait);
	struct wait_blame *blame = &flow->blame->waits[number];
	uint64_t whole_ns = scaled(wait->blocked_ns, threads_behind_whole(flow, wait));
	uint64_t length_ns = whole_ns || !idle ? wait->blocked_ns : flow->covered_ns[number];

	blame->passed_ns = blame->blocked_ns + whole_ns;

	uint64_t amount_ns = blame->passed_ns + (idle ? 0 : wait->blocked_ns);

	const struct thread *threads = flow->graph->recording->threads.items;

	/* A task's time is not a part of any thread's. */
	if (amount_ns && length_ns &&
	    threads[wait->thread].task_kind == threads[edge->awaited].task_kind)
		cover(flow, edge->awaited, wait_woken_ns(wait) - length_ns, wait_woken_ns(wait),
		      (double)amount_ns / (double)length_ns);
}

static void settle(const struct flow *flow)
{
	const struct wait_graph *graph = flow->graph;
	double behind = 0;

	vec_for_each(lane, &graph->timeline->lanes) {
		if (!flow->has_tree[lane - graph->timeline->lanes.items])
			continue;
		vec_for_each(wait, &lane->waits) {
			struct wait_blame *blame = &flow->blame->waits[wait_number(graph, wait)];
			double threads = threads_behind_whole(flow, wait);

			blame->blocked_ns += scaled(wait->blocked_ns, threads);
			blame->runnable_ns += scaled(wait->runnable_ns, threads);
		}
	}
	for (size_t i = 0; i < graph->first_sample[graph_thread_count(graph)]; i++) {
		behind += flow->sample_steps[i];
		flow->blame->threads_behind[i] = (float)behind;
	}
}

void blame_init(struct blame *blame, const struct wait_graph *graph, const bool *idle)
{
	size_t waits = graph->first_wait[graph_thread_count(graph)] + 1;
	size_t samples = graph->first_sample[graph_thread_count(graph)] + 1;

	blame->waits = xcalloc(waits, sizeof(*blame->waits));
	blame->threads_behind = xcalloc(samples, sizeof(*blame->threads_behind));
	if (!graph->edges.count)
		return;

	struct flow flow = {
		.graph = graph,
		.blame = blame,
		.trees = xcalloc(waits, sizeof(double)),
		.has_tree = xcalloc(graph_thread_count(graph), sizeof(bool)),
		.sample_steps = xcalloc(samples, sizeof(double)),
		.covered_ns = xcalloc(waits, sizeof(uint64_t)),
	};

	for (size_t i = graph->edges.count; i-- > 0;) {
		const struct wait_edge *edge = &graph->edges.items[i];

		/* In a cycle no wait is more of a cause than another. */
		if (edge->hops < EDGE_HOPS_MAX)
			pass_on(&flow, edge, idle[wait_number(graph, edge->wait)]);
	}
	settle(&flow);
	free(flow.trees);
	free(flow.has_tree);
	free(flow.sample_steps);
	free(flow.covered_ns);
}

void blame_deinit(struct blame *blame)
{
	free(blame->waits);
	free(blame->threads_behind);
	*blame = (struct blame){ 0 };
}

uint64_t blame_of_sample(const struct blame *blame, const struct wait_graph *graph,
			 const struct sample *sample)
{
	/* Time without a stack has no instant at which anyone could have stood behind it. */
	if (sample->made_up)
		return 0;
	return scaled(sample->weight_ns, blame->threads_behind[sample_number(graph, sample)]);
}

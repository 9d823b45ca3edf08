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
	const bool *idle;
	uint64_t now_ns; /* of the edge at hand; they are taken from the last to the first */
	/* By wait_number(), only of the few waits whose edge is still to come: the time behind a
	 * part of the blocked part, and how much of the end of an idle one has threads behind it.
	 */
	struct map to_pass_ns, covered_ns;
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

static bool edge_is_to_come(const struct flow *flow, const struct wait *wait)
{
	const struct wait *last = wait_last_part(flow->graph, wait);

	return wait_woken_ns(last) <= flow->now_ns &&
	       last_part_awaits(flow->graph, last) != NO_THREAD;
}

static void raise_to(struct map *map, size_t number, uint64_t ns)
{
	if (ns > map_get(map, number))
		map_put(map, number, ns);
}

static uint64_t take_out(struct map *map, size_t number)
{
	uint64_t ns = map_get(map, number);

	if (ns)
		map_remove(map, number);
	return ns;
}

static void cover_part(struct flow *flow, const struct wait *wait, uint64_t from_ns, uint64_t to_ns,
		       double threads)
{
	size_t number = wait_number(flow->graph, wait);
	uint64_t woken_ns = wait_woken_ns(wait);
	struct interval covered = { .from_ns = from_ns, .to_ns = to_ns };
	uint64_t blocked_ns = interval_overlap(covered, wait->start_ns, wait->blocked_ns);
	uint64_t behind_ns = scaled(blocked_ns, threads);

	flow->blame->behind_blocked_ns[number] += (float)behind_ns;
	flow->blame->kept_ns[number] +=
		behind_ns + scaled(interval_overlap(covered, woken_ns, wait->runnable_ns), threads);
	if (!blocked_ns || !edge_is_to_come(flow, wait))
		return;
	raise_to(&flow->to_pass_ns, number, map_get(&flow->to_pass_ns, number) + behind_ns);
	if (flow->idle[number])
		raise_to(&flow->covered_ns, number, woken_ns - MAX(from_ns, wait->start_ns));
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

static void pass_on(struct flow *flow, const struct wait_edge *edge)
{
	const struct wait *wait = edge->wait;
	size_t number = wait_number(flow->graph, wait);
	bool idle = flow->idle[number];
	uint64_t covered_ns = idle ? take_out(&flow->covered_ns, number) : 0;
	uint64_t whole_ns = scaled(wait->blocked_ns, threads_behind_whole(flow, wait));
	uint64_t length_ns = whole_ns || !idle ? wait->blocked_ns : covered_ns;
	uint64_t passed_ns = take_out(&flow->to_pass_ns, number) + whole_ns;
	uint64_t amount_ns = passed_ns + (idle ? 0 : wait->blocked_ns);
	const struct thread *threads = flow->graph->recording->threads.items;

	/* Below zero until settle() adds what the trees hold. */
	flow->blame->kept_ns[number] -= passed_ns;
	flow->now_ns = edge->woken_ns;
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
			size_t number = wait_number(graph, wait);
			double threads = threads_behind_whole(flow, wait);
			uint64_t blocked_ns = scaled(wait->blocked_ns, threads);
			uint64_t kept_ns = flow->blame->kept_ns[number] + blocked_ns +
					   scaled(wait->runnable_ns, threads);

			/* Rounding in the tree may have passed on a little too much. */
			flow->blame->kept_ns[number] = (int64_t)kept_ns < 0 ? 0 : kept_ns;
			flow->blame->behind_blocked_ns[number] += (float)blocked_ns;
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

	blame->kept_ns = xcalloc(waits, sizeof(*blame->kept_ns));
	blame->behind_blocked_ns = xcalloc(waits, sizeof(*blame->behind_blocked_ns));
	blame->threads_behind = xcalloc(samples, sizeof(*blame->threads_behind));
	if (!graph->edges.count)
		return;

	struct flow flow = {
		.graph = graph,
		.blame = blame,
		.trees = xcalloc(waits, sizeof(double)),
		.has_tree = xcalloc(graph_thread_count(graph), sizeof(bool)),
		.sample_steps = xcalloc(samples, sizeof(double)),
		.idle = idle,
	};

	for (size_t i = graph->edges.count; i-- > 0;) {
		struct wait_edge edge = graph_edge(graph, i);

		/* In a cycle no wait is more of a cause than another. */
		if (edge.hops < EDGE_HOPS_MAX)
			pass_on(&flow, &edge);
	}
	settle(&flow);
	free(flow.trees);
	free(flow.has_tree);
	free(flow.sample_steps);
	map_deinit(&flow.to_pass_ns);
	map_deinit(&flow.covered_ns);
}

void blame_deinit(struct blame *blame)
{
	free(blame->kept_ns);
	free(blame->behind_blocked_ns);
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

#include "analysis/summary/stalls.h"

#include "analysis/scan/keyed.h"

static uint64_t end_of(const struct span *span)
{
	return span->start_ns + totals_sum(&span->spent);
}

static void add_time(struct loop_stalls *loop, struct key_index *index, struct stall_stack more)
{
	if (!more.ns)
		return;

	struct stall_stack *sum =
		keyed_item(&loop->stacks, index, more.stack, key_of_two(more.state, more.reason));

	more.ns += sum->ns;
	*sum = more;
}

/* Time spent waiting for a CPU is left out: it is not what the loop's code did. */
static void add_stacks(struct loop_stalls *loop, struct key_index *index,
		       const struct wait_graph *graph, const struct span *stall)
{
	const struct lane *lane = graph_lane(graph, loop->thread);
	struct interval during = { stall->start_ns, end_of(stall) };

	for (size_t i = graph_wait_at(graph, loop->thread, during.from_ns);
	     i < lane->waits.count && lane->waits.items[i].start_ns < during.to_ns; i++) {
		const struct wait *wait = &lane->waits.items[i];

		add_time(
			loop, index,
			(struct stall_stack){
				.stack = graph_place(graph, wait->waiter->cause.stack),
				.state = STATE_BLOCKED,
				.reason = wait->waiter->cause.reason,
				.ns = interval_overlap(during, wait->start_ns, wait->blocked_ns) });
	}
	for (size_t i = lane_sample_at(lane, during.from_ns);
	     i < lane->samples.count && lane->samples.items[i].time_ns < during.to_ns; i++) {
		const struct sample *sample = &lane->samples.items[i];

		if (!sample->made_up && sample->state != STATE_RUNNABLE)
			add_time(loop, index,
				 (struct stall_stack){ .stack = graph_place(graph, sample->stack),
						       .state = sample->state,
						       .reason = sample->reason,
						       .ns = sample->weight_ns });
	}
}

static int compare_stacks(const void *left, const void *right)
{
	const struct stall_stack *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->stack, b->stack);
}

static int compare_loops(const void *left, const void *right)
{
	const struct loop_stalls *a = left, *b = right;

	return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(a->thread, b->thread);
}

static void rank_stacks(struct loop_stalls *loop, const struct wait_graph *graph)
{
	AUTO_FREE struct key_index *index = xcalloc(1, sizeof(*index));

	vec_for_each(stall, &loop->stalls)
		add_stacks(loop, index, graph, *stall);
	key_index_deinit(index);
	vec_sort(&loop->stacks, compare_stacks);
}

static struct loop_stalls stalls_of(const struct wait_graph *graph, thread_index thread)
{
	struct loop_stalls loop = { .thread = thread };

	vec_for_each(span, &graph_lane(graph, thread)->spans) {
		uint64_t duration_ns = totals_sum(&span->spent);

		if (span->source != SPAN_STALL || span->other_name)
			continue;
		vec_push(&loop.stalls, span);
		loop.total_ns += duration_ns;
		totals_add(&loop.spent, &span->spent);
		if (duration_ns >= loop.max_ns) {
			loop.max_ns = duration_ns;
			loop.longest = span;
		}
	}
	rank_stacks(&loop, graph);
	return loop;
}

static void count_delayed(struct stalls *stalls, const struct timeline *timeline)
{
	struct map loops = { 0 };

	vec_for_each(loop, &stalls->list)
		map_put_pointer(&loops, loop->thread, loop);
	vec_for_each(request, &timeline->requests) {
		struct loop_stalls *loop = map_get_pointer(&loops, request->first_thread);

		if (!loop || request->role != REQUEST_SERVED)
			continue;

		size_t next = FIRST_WHERE(stall, &loop->stalls, end_of(*stall) > request->start_ns);

		/* A stall that begins at the read is this request's own work. */
		if (next < loop->stalls.count &&
		    end_of(loop->stalls.items[next]) <= request->start_ns + request->queue_ns)
			loop->delayed_requests += request->weight;
	}
	map_deinit(&loops);
}

void stalls_init(struct stalls *stalls, const struct wait_graph *graph)
{
	*stalls = (struct stalls){ 0 };
	for (thread_index i = 0; i < graph_thread_count(graph); i++) {
		if (!graph->recording->threads.items[i].selected)
			continue;

		struct loop_stalls loop = stalls_of(graph, i);

		if (loop.stalls.count)
			vec_push(&stalls->list, loop);
	}
	vec_sort(&stalls->list, compare_loops);
	count_delayed(stalls, graph->timeline);
}

void stalls_deinit(struct stalls *stalls)
{
	vec_for_each(loop, &stalls->list) {
		vec_deinit(&loop->stalls);
		vec_deinit(&loop->stacks);
	}
	vec_deinit(&stalls->list);
}

static int compare_groups(const void *left, const void *right)
{
	const struct pause_group *a = left, *b = right;

	return COMPARE(b->total_ns, a->total_ns)
		       ?: COMPARE(a->longest.start_ns, b->longest.start_ns);
}

pause_group_vec pause_groups_of(const struct wait_graph *graph)
{
	const struct recording *recording = graph->recording;
	CLEANUP(map_deinit) struct map selected = { 0 }, places = { 0 };
	pause_group_vec groups = { 0 };

	if (!recording->pauses.count)
		return groups;
	vec_for_each(thread, &recording->threads)
		if (thread->selected)
			map_put(&selected, key_of_two(thread->source, thread->pid), 1);
	vec_for_each(pause, &recording->pauses) {
		const struct thread *thread = &recording->threads.items[pause->thread];
		stack_id stack = pause_stack(graph, pause);
		uint64_t key = hash_mix(hash_mix(0, key_of_two(pause->thread, stack)),
					key_of_two(pause->operation, pause->cause));

		if (!map_get(&selected, key_of_two(thread->source, thread->pid)))
			continue;
		if (!map_get(&places, key)) {
			vec_add(&groups);
			map_put(&places, key, groups.count);
		}

		struct pause_group *group = &groups.items[map_get(&places, key) - 1];

		group->count++;
		group->total_ns += pause->duration_ns;
		if (pause->duration_ns > group->longest.duration_ns)
			group->longest = *pause;
		group->longest.stack = stack;
	}
	vec_sort(&groups, compare_groups);
	return groups;
}

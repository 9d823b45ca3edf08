#include "analysis/graph/deadlocks.h"

/* Owners are read one after the other. A thread that was blocked before the first reading cannot
 * have released a lock between two of them; this is the margin for "before". */
#define SETTLED_NS (20 * NS_PER_MS)

/* A process counts as gone a moment before its last thread is, so the recording may end first. */
static bool was_the_last_act(const struct wait_graph *graph, const struct wait *wait)
{
	const struct thread *thread = &graph->recording->threads.items[wait->thread];
	const struct lane *lane = graph_lane(graph, wait->thread);
	stack_id last_stack = lane->waits.items[lane->waits.count - 1].waiter->cause.stack;

	return thread->exited || graph->traits[last_stack].kernel_activity & KERNEL_EXITS ||
	       thread->last_ns - wait_over_ns(wait) < SETTLED_NS;
}

/* One of the threads that wait for a JVM's monitor wakes now and then, only to wait again. */
static bool may_give_up(const struct wait_graph *graph, const struct wait *wait)
{
	const struct cause *cause = &wait->waiter->cause;

	return cause->timed && (graph->traits[cause->stack].primitive != PRIMITIVE_RUNTIME_LOCK ||
				wait_first_part(graph, wait) == wait);
}

/* The thread's last wait, if it is for a mutex that the thread never got. */
static const struct wait *stuck_wait(const struct wait_graph *graph, thread_index thread)
{
	const struct lane *lane = graph_lane(graph, thread);
	const struct wait *wait = NULL;

	for (size_t i = lane->waits.count; i-- > 0 && !wait;) {
		const struct wait *candidate = &lane->waits.items[i];

		if (candidate->blocked_ns &&
		    !(graph->traits[candidate->waiter->cause.stack].kernel_activity & KERNEL_EXITS))
			wait = candidate;
	}
	if (!wait || wait->waiter->lock_owner >= graph_thread_count(graph) ||
	    may_give_up(graph, wait))
		return NULL;

	const struct thread *waiter = &graph->recording->threads.items[thread];

	/* A signal does not hand over the lock: the thread died, or will wait again. */
	if (graph->traits[wait->waker->stack].kernel_activity & KERNEL_SIGNALS)
		return wait->unfinished || was_the_last_act(graph, wait) ? wait : NULL;
	if (wait->unfinished && wait->waker->kind == WAKER_UNKNOWN &&
	    wait_woken_ns(wait) == waiter->last_ns)
		return wait;
	return NULL;
}

static bool is_certain(const struct wait_graph *graph, struct deadlock *cycle)
{
	uint64_t latest_part_ns = 0;

	cycle->seen = (struct interval){ 0, UINT64_MAX };
	cycle->began_before = true;
	vec_for_each(wait, &cycle->waits) {
		const struct wait *first = wait_first_part(graph, *wait);

		cycle->seen.from_ns = MAX(cycle->seen.from_ns, first->start_ns);
		cycle->seen.to_ns = MIN(cycle->seen.to_ns, wait_woken_ns(*wait));
		cycle->began_before &= first->began_before;
		latest_part_ns = MAX(latest_part_ns, (*wait)->start_ns);
	}
	return latest_part_ns < cycle->seen.to_ns &&
	       (cycle->began_before || cycle->seen.to_ns - cycle->seen.from_ns >= SETTLED_NS);
}

static void add_cycle(struct deadlocks *deadlocks, const struct wait_graph *graph,
		      const struct wait *const *stuck, thread_index start, bool wanted)
{
	struct deadlock cycle = { 0 };
	thread_index thread = start;

	do {
		vec_push(&cycle.waits, stuck[thread]);
		wanted |= graph->recording->threads.items[thread].selected;
		thread = stuck[thread]->waiter->lock_owner;
	} while (thread != start);
	if (wanted && is_certain(graph, &cycle))
		vec_push(&deadlocks->list, cycle);
	else
		vec_deinit(&cycle.waits);
}

void deadlocks_init(struct deadlocks *deadlocks, const struct wait_graph *graph, bool all)
{
	size_t threads = graph_thread_count(graph);
	AUTO_FREE const struct wait **stuck = xcalloc(threads + 1, sizeof(const struct wait *));
	AUTO_FREE uint32_t *walk_that_came = xcalloc(threads + 1, sizeof(*walk_that_came));

	*deadlocks = (struct deadlocks){ 0 };
	for (thread_index i = 0; i < threads; i++)
		stuck[i] = stuck_wait(graph, i);
	for (uint32_t walk = 1; walk <= threads; walk++) {
		thread_index thread = walk - 1;

		for (; stuck[thread] && !walk_that_came[thread];
		     thread = stuck[thread]->waiter->lock_owner)
			walk_that_came[thread] = walk;
		if (walk_that_came[thread] == walk)
			add_cycle(deadlocks, graph, stuck, thread, all);
	}
}

void deadlocks_deinit(struct deadlocks *deadlocks)
{
	vec_for_each(deadlock, &deadlocks->list)
		vec_deinit(&deadlock->waits);
	vec_deinit(&deadlocks->list);
}

bool deadlocks_contain(const struct deadlocks *deadlocks, const struct wait *wait)
{
	vec_for_each(deadlock, &deadlocks->list)
		vec_for_each(member, &deadlock->waits)
			if (*member == wait)
				return true;
	return false;
}

#include "analysis/findings/job_queue.h"

/* On average. With fewer in progress, the earlier jobs are the request's own. */
#define OVERLAPPING_REQUESTS 1.25

enum {
	WAITS_LOOKED_AT = 256,
	EDGES_LOOKED_AT = 4096,
	REST_DIVISOR = 10, /* of the time */
};

static bool waits_again_at(const struct wait_graph *graph, const struct wait *rest,
			   uint64_t until_ns)
{
	const struct lane *lane = graph_lane(graph, rest->thread);
	size_t first = rest - lane->waits.items + 1;
	size_t end = MIN(lane->waits.count, first + 2 * WAITS_LOOKED_AT);

	for (size_t i = first; i < end && lane->waits.items[i].start_ns < until_ns; i++)
		if (graph_place(graph, lane->waits.items[i].waiter->cause.stack) ==
		    graph_place(graph, rest->waiter->cause.stack))
			return true;
	return false;
}

/* A sampled wait may have been missed, so the worker's last rest must be on the timeline. A later
 * one is not idle if the request waits behind it, but it is in the same place. */
static bool left_pool_earlier(const struct summary *summary, thread_index worker,
			      struct interval during)
{
	const struct wait_graph *graph = summary->graph;
	const struct wait *waits = graph_lane(graph, worker)->waits.items;
	size_t next = graph_wait_at(graph, worker, during.from_ns);

	for (size_t i = next; i-- > next - MIN(next, WAITS_LOOKED_AT);)
		if (idle_rule_verdicts(summary->selection.idle)[wait_number(graph, &waits[i])])
			return waits[i].waiter->cause.reason == REASON_FUTEX &&
			       !thread_rested(summary, worker, during) &&
			       !waits_again_at(graph, &waits[i], during.to_ns);
	return false;
}

/* A thread that only reads the answers for others makes no request itself. */
static bool makes_requests(const struct wait_graph *graph, thread_index thread)
{
	const struct lane *lane = graph_lane(graph, thread);

	return lane->requests.count && lane->requests.items[0]->first_thread == thread;
}

/* Not a sync: one serves all who wait for it, so more workers would not help. */
static bool is_part_of_job(const struct wait_graph *graph, thread_index thread,
			   const struct cause *cause)
{
	if (cause_is_lock(graph, cause->stack, cause->reason) || cause_is_gil(graph, cause) ||
	    cause_purpose(graph, cause) == REASON_SLEEP || cause->reason == REASON_CHILD)
		return true;
	if (reason_is_disk(cause->reason))
		return cause->reason != REASON_DISK_SYNC;
	return catalog_object(graph->recording->catalog, cause->object)->origin == ORIGIN_CONNECT &&
	       makes_requests(graph, thread);
}

/* A busy dispatcher rests for less than the threshold each time, which only samples show. */
static bool rests_briefly(const struct wait_graph *graph, thread_index thread, uint64_t around_ns)
{
	const struct lane *lane = graph_lane(graph, thread);
	const struct sample *samples = lane->samples.items;
	size_t middle = lane_sample_at(lane, around_ns);
	size_t first = middle - MIN(middle, WAITS_LOOKED_AT);
	size_t end = MIN(lane->samples.count, middle + WAITS_LOOKED_AT);
	uint64_t rest_ns = 0;

	for (size_t i = first; i < end; i++) {
		const struct sample *sample = &samples[i];
		struct cause cause = { .stack = sample->stack,
				       .object = sample->object,
				       .reason = sample->reason };

		if (sample->state == STATE_BLOCKED && !sample->made_up &&
		    !is_part_of_job(graph, thread, &cause))
			rest_ns += sample->weight_ns;
	}
	return rest_ns &&
	       rest_ns > (samples[end - 1].time_ns - samples[first].time_ns) / REST_DIVISOR;
}

/* The idle rule cannot tell this, since a dispatcher's poll holds up others too. */
static bool works_throughout(const struct wait_graph *graph, thread_index worker,
			     struct interval during)
{
	const struct lane *lane = graph_lane(graph, worker);
	size_t first = graph_wait_at(graph, worker, during.from_ns);
	size_t end = MIN(lane->waits.count, first + WAITS_LOOKED_AT);

	for (size_t i = first; i < end && lane->waits.items[i].start_ns < during.to_ns; i++) {
		const struct wait *wait = &lane->waits.items[i];

		if (wait->blocked_ns && !is_part_of_job(graph, worker, &wait->waiter->cause))
			return false;
	}
	return graph->recording->threads.items[worker].first_ns <= during.from_ns &&
	       !rests_briefly(graph, worker, during.from_ns);
}

/* When the worker last ended a wait in the same place as the link's, in that time; or 0. */
static uint64_t last_result_ns(const struct wait_graph *graph, const struct path_link *link,
			       struct interval during)
{
	stack_id place = graph_place(graph, link->wait->waiter->cause.stack);
	size_t end =
		FIRST_WHERE(item, &graph->edges,
			    graph_edge(graph, item - graph->edges.items).woken_ns >= during.to_ns);

	for (size_t i = end; i-- > end - MIN(end, EDGES_LOOKED_AT);) {
		struct wait_edge edge = graph_edge(graph, i);

		if (edge.woken_ns <= during.from_ns)
			break;
		if (edge.awaited == link->awaited &&
		    graph_place(graph, edge.wait->waiter->cause.stack) == place)
			return edge.woken_ns;
	}
	return 0;
}

static bool polls_again(const struct wait_graph *graph, const struct wait *poll, uint64_t until_ns)
{
	const struct lane *lane = graph_lane(graph, poll->thread);
	size_t first = poll - lane->waits.items + 1;
	size_t end = MIN(lane->waits.count, first + WAITS_LOOKED_AT);

	for (size_t i = first; i < end && lane->waits.items[i].start_ns < until_ns; i++)
		if (lane->waits.items[i].blocked_ns &&
		    lane->waits.items[i].waiter->cause.reason == REASON_POLL)
			return true;
	return false;
}

/* When the request handed its work over, or 0 if the wait is not for its result: it may be for room
 * to send, and an event loop's polls are for all requests, but for the last before the answer. */
static uint64_t handed_over_ns(const struct wait_graph *graph, const struct instance *served,
			       const struct path_link *outermost)
{
	if (!outermost->wait ||
	    graph->traits[outermost->wait->waiter->cause.stack].kernel_activity & KERNEL_SENDS)
		return 0;
	if (outermost->wait->waiter->cause.reason != REASON_POLL)
		return outermost->from_ns;
	return polls_again(graph, outermost->wait, served->interval.to_ns)
		       ? 0
		       : served->request->start_ns + served->request->queue_ns;
}

struct interval time_behind_jobs(const struct request_index *index, const struct subject *subject,
				 const struct instance *served, const struct critical_path *path,
				 const struct path_link *link)
{
	const struct summary *summary = index->summary;
	const struct wait_graph *graph = summary->graph;
	const struct thread *threads = graph->recording->threads.items;
	const struct path_link *outermost = link;

	while (outermost->outer != NO_LINK)
		outermost = &path->links.items[outermost->outer];
	if (outermost->from_ns <= served->request->start_ns + served->request->queue_ns)
		return (struct interval){ 0 };
	if (link == outermost && threads[link->awaited].pid == threads[served->thread].pid &&
	    left_pool_earlier(summary, link->awaited,
			      (struct interval){ served->interval.from_ns, link->to_ns }))
		return (struct interval){ link->from_ns, link->to_ns };

	/* A worker that is behind for good has no rest to go by, but it delivers other results.
	 * If those are answers to requests, its queue is a finding of its own. */
	struct interval waited = { handed_over_ns(graph, served, outermost), link->to_ns };

	if (!waited.from_ns || subject->requests->mean_in_service < OVERLAPPING_REQUESTS ||
	    map_get(&index->servers, link->awaited) ||
	    !works_throughout(graph, link->awaited, waited))
		return (struct interval){ 0 };
	/* Those that one result wakes together were not in line. */
	waited.to_ns -= MIN(waited.to_ns, summary->threshold_ns);
	waited.to_ns = last_result_ns(graph, link, waited);
	return waited.to_ns ? waited : (struct interval){ 0 };
}

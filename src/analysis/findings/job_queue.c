#include "analysis/findings/job_queue.h"

#include "analysis/findings/request_index.h"

/* On average. With fewer in progress, the earlier jobs are the request's own. */
#define OVERLAPPING_REQUESTS 1.25

enum {
	WAITS_LOOKED_AT = 256,
	EDGES_LOOKED_AT = 4096,
};

/* A sampled wait may have been missed, so the worker's last rest must be on the timeline. */
static bool left_pool_earlier(const struct summary *summary, thread_index worker,
			      struct interval during)
{
	const struct wait_graph *graph = summary->graph;
	const struct wait *waits = graph_lane(graph, worker)->waits.items;
	size_t next = graph_wait_at(graph, worker, during.from_ns);

	for (size_t i = next; i-- > next - MIN(next, WAITS_LOOKED_AT);)
		if (idle_rule_verdicts(summary->selection.idle)[wait_number(graph, &waits[i])])
			return waits[i].waiter->cause.reason == REASON_FUTEX &&
			       !thread_rested(summary, worker, during);
	return false;
}

/* A thread that only reads the answers for others makes no request itself. */
static bool makes_requests(const struct wait_graph *graph, thread_index thread)
{
	const struct lane *lane = graph_lane(graph, thread);

	return lane->requests.count && lane->requests.items[0]->first_thread == thread;
}

static bool is_part_of_job(const struct wait_graph *graph, const struct wait *wait)
{
	const struct cause *cause = &wait->waiter->cause;

	if (!wait->blocked_ns || wait_is_for_lock(graph, wait) || reason_is_disk(cause->reason) ||
	    cause_purpose(graph, cause) == REASON_SLEEP || cause->reason == REASON_CHILD)
		return true;
	return catalog_object(graph->recording->catalog, cause->object)->origin == ORIGIN_CONNECT &&
	       makes_requests(graph, wait->thread);
}

/* The idle rule cannot tell this, since a dispatcher's poll holds up others too. */
static bool works_throughout(const struct wait_graph *graph, thread_index worker,
			     struct interval during)
{
	const struct lane *lane = graph_lane(graph, worker);
	size_t first = graph_wait_at(graph, worker, during.from_ns);
	size_t end = MIN(lane->waits.count, first + WAITS_LOOKED_AT);

	for (size_t i = first; i < end && lane->waits.items[i].start_ns < during.to_ns; i++)
		if (!is_part_of_job(graph, &lane->waits.items[i]))
			return false;
	return graph->recording->threads.items[worker].first_ns <= during.from_ns;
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

	for (const struct wait *next = poll + 1;
	     next < lane->waits.items + lane->waits.count && next->start_ns < until_ns; next++)
		if (next->blocked_ns && next->waiter->cause.reason == REASON_POLL)
			return true;
	return false;
}

/* When the request handed its work over, or 0 if the wait is not known to be for its own. An event
 * loop polls for all requests, and only the last poll before the answer is for this one. */
static uint64_t handed_over_ns(const struct wait_graph *graph, const struct instance *served,
			       const struct path_link *outermost)
{
	if (!outermost->wait)
		return 0;
	if (outermost->wait->waiter->cause.reason != REASON_POLL)
		return outermost->from_ns;
	return polls_again(graph, outermost->wait, served->interval.to_ns)
		       ? 0
		       : served->request->start_ns + served->request->queue_ns;
}

struct interval time_behind_jobs(const struct summary *summary, const struct subject *subject,
				 const struct instance *served, const struct critical_path *path,
				 const struct path_link *link)
{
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

	/* A worker that is behind for good has no rest to go by, but it delivers other results. */
	struct interval waited = { handed_over_ns(graph, served, outermost), link->to_ns };

	if (!waited.from_ns || subject->requests->mean_in_service < OVERLAPPING_REQUESTS ||
	    !works_throughout(graph, link->awaited, waited))
		return (struct interval){ 0 };
	/* Those that one result wakes together were not in line. */
	waited.to_ns -= MIN(waited.to_ns, summary->threshold_ns);
	waited.to_ns = last_result_ns(graph, link, waited);
	return waited.to_ns ? waited : (struct interval){ 0 };
}

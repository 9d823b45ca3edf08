#include "analysis/classify/wait_turns.h"

enum {
	WAITS_LOOKED_BACK = 8,
	/* Passing something on takes less than this, and working with it more. */
	HAND_OVER_NS = NS_PER_MS,
};

static struct wait_site *site_of(struct wait_sites *sites, const struct wait *wait)
{
	return (struct wait_site *)wait_sites_find(sites, wait->thread, wait->waiter->cause.stack);
}

static bool is_blocking_call(enum reason reason)
{
	return reason == REASON_SLEEP || reason_is_stream(reason) || reason_is_disk(reason);
}

/* The thread's last wait before that instant, but for preemptions and locks; or NULL. */
static const struct wait *wait_before(const struct wait_graph *graph, thread_index thread,
				      uint64_t time_ns)
{
	const struct wait *waits = graph_lane(graph, thread)->waits.items;
	size_t next = graph_wait_at(graph, thread, time_ns);

	for (size_t i = next; i-- > next - MIN(next, WAITS_LOOKED_BACK);)
		if (waits[i].blocked_ns && !wait_is_for_lock(graph, &waits[i]))
			return &waits[i];
	return NULL;
}

/* A semaphore, a barrier, or a stripped program's lock. On a condition, workers pass on jobs. */
static bool may_guard_work(const struct wait_graph *graph, const struct wait_site *site)
{
	return site_has_futex(site) && !site->never_idle &&
	       graph->traits[site->stack].primitive != PRIMITIVE_CONDITION;
}

/* Whether a thread that also waits there had what this one wanted, such as a connection or an
 * interpreter's lock. Workers wake each other too, but only to pass the word on. */
static bool waited_for_turn(const struct wait_sites *sites, const struct wait_edge *edge)
{
	const struct wait_site *peer =
		wait_sites_find(sites, edge->awaited, edge->wait->waiter->cause.stack);

	if (!peer)
		return false;

	const struct wait *before = wait_before(sites->graph, edge->awaited, edge->woken_ns);
	bool worked = !before || edge->woken_ns - wait_over_ns(before) >= HAND_OVER_NS;
	bool shares_futex = may_guard_work(sites->graph, peer) &&
			    peer->object == edge->wait->waiter->cause.object;

	return (before && is_blocking_call(cause_purpose(sites->graph, &before->waiter->cause))) ||
	       (worked && (edge->resumed || shares_futex));
}

void wait_turns_gather(struct wait_sites *sites)
{
	const struct wait_graph *graph = sites->graph;
	AUTO_FREE bool *may_take_turns = xcalloc(graph_thread_count(graph) + 1, sizeof(bool));

	vec_for_each(site, &sites->list)
		may_take_turns[site->thread] |=
			is_blocking_call(site->reason) || may_guard_work(graph, site);
	graph_for_each_edge(edge, graph) {
		/* That much is known without fetching any wait. */
		if (!edge->resumed && !may_take_turns[edge->awaited])
			continue;
		if (waited_for_turn(sites, edge))
			site_of(sites, edge->wait)->for_turn_ns += edge->wait->blocked_ns;
	}
}

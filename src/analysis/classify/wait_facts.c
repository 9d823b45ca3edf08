#include "analysis/classify/wait_facts.h"

#include "analysis/graph/launched.h"

struct marker {
	const struct wait_graph *graph;
	uint8_t *rules;
	uint64_t *marked_until_ns; /* by thread, so that overlapping intervals cost no more */
};

/* Marks the waits that begin in the interval. An event loop's poll is for all of its requests and
 * for new ones, so a served request does not claim it. */
static void mark(const struct marker *marker, thread_index thread, struct interval during,
		 enum wait_rule rule, bool polls_too)
{
	const struct wait_graph *graph = marker->graph;
	const struct lane *lane = graph_lane(graph, thread);
	uint64_t from_ns = MAX(during.from_ns, marker->marked_until_ns[thread]);

	for (size_t i = graph_wait_at(graph, thread, from_ns);
	     i < lane->waits.count && lane->waits.items[i].start_ns < during.to_ns; i++) {
		const struct wait *wait = &lane->waits.items[i];
		uint8_t *known = &marker->rules[graph->first_wait[thread] + i];

		if (wait->start_ns >= from_ns && *known > rule &&
		    (rule != RULE_REQUEST || *known != RULE_NO_WORK) &&
		    (polls_too || wait->waiter->cause.reason != REASON_POLL ||
		     !wait_rule_is_idle(*known)))
			*known = rule;
	}
	marker->marked_until_ns[thread] = MAX(from_ns, during.to_ns);
}

static void mark_spans(const struct marker *marker, thread_index thread)
{
	vec_for_each(span, &graph_lane(marker->graph, thread)->spans)
		mark(marker, thread,
		     (struct interval){ span->start_ns, span->start_ns + totals_sum(&span->spent) },
		     span->source == SPAN_STALL ? RULE_STALL : RULE_SPAN, true);
	marker->marked_until_ns[thread] = 0;
}

static void mark_requests(const struct marker *marker)
{
	AUTO_FREE bool *serves = xcalloc(graph_thread_count(marker->graph) + 1, sizeof(bool));

	vec_for_each(request, &marker->graph->timeline->requests)
		if (request->role == REQUEST_SERVED && request_thread(request) != NO_THREAD)
			serves[request_thread(request)] = true;
	vec_for_each(request, &marker->graph->timeline->requests) {
		thread_index thread = request_thread(request);
		bool served = request->role == REQUEST_SERVED;

		if (thread != NO_THREAD && served == serves[thread])
			mark(marker, thread,
			     (struct interval){ request->start_ns +
							(served ? request->queue_ns : 0),
						request->start_ns + request->duration_ns },
			     RULE_REQUEST, !served);
	}
}

/* Only where it ends in a timer: a program that was left waiting for input is not slow. */
static void mark_command(const struct marker *marker)
{
	CLEANUP(critical_path_deinit) struct critical_path path = { 0 };
	thread_index first = launched_thread(marker->graph);

	if (first == NO_THREAD)
		return;

	const struct thread *thread = &marker->graph->recording->threads.items[first];

	critical_path_find(&path, marker->graph, first, thread->first_ns, thread->last_ns);
	vec_for_each(segment, &path.segments) {
		if (segment->stop != STOP_TIMER ||
		    cause_purpose(marker->graph, &segment->wait->waiter->cause) != REASON_SLEEP)
			continue;

		uint8_t *known = &marker->rules[wait_number(marker->graph, segment->wait)];

		*known = MIN(*known, RULE_COMMAND);
	}
}

void wait_facts_apply(const struct wait_graph *graph, uint8_t *rules)
{
	AUTO_FREE uint64_t *until_ns = xcalloc(graph_thread_count(graph) + 1, sizeof(*until_ns));
	struct marker marker = { graph, rules, until_ns };

	for (thread_index i = 0; i < graph_thread_count(graph); i++)
		mark_spans(&marker, i);
	mark_requests(&marker);
	mark_command(&marker);
}

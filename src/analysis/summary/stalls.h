/* Event loops that did not return to their poll, and what they did instead. */
#pragma once

#include "analysis/graph/wait_graph.h"

struct stall_stack {
	stack_id stack; /* a graph_place() */
	uint8_t state, reason;
	uint64_t ns;
};

struct loop_stalls {
	thread_index thread;
	VEC(const struct span *) stalls; /* in time order; the last may be unfinished */
	const struct span *longest;
	uint64_t total_ns, max_ns; /* whole, also where one reaches outside the range */
	struct totals spent;
	VEC(struct stall_stack) stacks; /* heaviest first; none if no sample fell in a stall */
	/* The served requests on the timeline, by weight, that lay unread during a stall and that
	 * this thread then read. */
	uint64_t delayed_requests;
};

struct stalls {
	VEC(struct loop_stalls) list; /* longest total first */
};

/* Of the selected threads. */
void stalls_init(struct stalls *stalls, const struct wait_graph *graph);
void stalls_deinit(struct stalls *stalls);

/* When a program stood still: event loops that did not return to their poll, with what they did
 * instead, and the pauses of a runtime. */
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

/* Stop-the-world pauses, by process, cause and the stack that asked for them. */
struct pause_group {
	struct pause longest;
	uint64_t count, total_ns;
};

typedef VEC(struct pause_group) pause_group_vec;

/* Of the processes that have a selected thread, by falling time. The caller frees the items. */
pause_group_vec pause_groups_of(const struct wait_graph *graph);

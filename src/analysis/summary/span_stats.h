/* The calls of each --span function: how long they take, and what the slowest do differently. */
#pragma once

#include "analysis/graph/wait_graph.h"

enum call_class {
	CALLS_SLOWEST, /* from the 99th percentile up */
	CALLS_TYPICAL, /* the middle half */
	CALL_CLASS_COUNT
};

struct span_stack {
	stack_id stack;
	uint8_t state, reason;
	uint64_t mean_ns[CALL_CLASS_COUNT]; /* per call */
};

struct span_stats {
	string_id name;
	VEC(const struct span *) calls; /* shortest first */
	size_t unfinished;              /* of those, with the time that they had taken so far */
	uint64_t p50_ns, p90_ns, p99_ns, max_ns;
	struct totals spent; /* by all calls */
	size_t class_count[CALL_CLASS_COUNT];
	struct totals class_mean[CALL_CLASS_COUNT];
	VEC(struct span_stack) stacks; /* what the slowest have most in excess first */
};

struct spans {
	VEC(struct span_stats) list; /* longest total first */
};

/* Of the selected threads. */
void spans_init(struct spans *spans, const struct wait_graph *graph);
void spans_deinit(struct spans *spans);

static inline int64_t span_stack_excess_ns(const struct span_stack *stack)
{
	return (int64_t)(stack->mean_ns[CALLS_SLOWEST] - stack->mean_ns[CALLS_TYPICAL]);
}

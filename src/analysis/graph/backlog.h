/* How long other threads were held up behind each wait and each sample.
 *
 * Following every wait's critical path would take quadratic time in a convoy. So each wait passes
 * on its own length and what stands behind it in one step, spread evenly over its time. */
#pragma once

#include "analysis/graph/wait_graph.h"

struct wait_backlog {
	uint64_t blocked_ns;  /* thread time behind its blocked part */
	uint64_t runnable_ns; /* and behind its runnable part */
	uint64_t passed_ns;   /* of blocked_ns, what went on to the thread that it waited for */
};

struct backlog {
	struct wait_backlog *waits; /* by wait_number() */
	float *threads_behind;      /* by sample_number() */
};

/* A wait that is idle, by wait_number(), adds nothing of its own, but passes on the rest. */
void backlog_init(struct backlog *backlog, const struct wait_graph *graph, const bool *idle);
void backlog_deinit(struct backlog *backlog);

/* The time of other threads whose critical paths end at this wait, or this sample. */
static inline uint64_t backlog_of_wait(const struct backlog *backlog, size_t wait_number)
{
	const struct wait_backlog *behind = &backlog->waits[wait_number];

	return behind->runnable_ns + behind->blocked_ns -
	       MIN(behind->passed_ns, behind->blocked_ns);
}

uint64_t backlog_of_sample(const struct backlog *backlog, const struct wait_graph *graph,
			   const struct sample *sample);

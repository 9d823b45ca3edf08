/* How long other threads were held up behind each wait and each sample.
 *
 * Following every wait's critical path would take quadratic time in a convoy. So each wait passes
 * on its own length and what stands behind it in one step, spread evenly over its time. */
#pragma once

#include "analysis/graph/wait_graph.h"

struct wait_blame {
	uint64_t blocked_ns;  /* thread time behind its blocked part */
	uint64_t runnable_ns; /* and behind its runnable part */
	uint64_t passed_ns;   /* of blocked_ns, what went on to the thread that it waited for */
};

struct blame {
	struct wait_blame *waits; /* by wait_number() */
	float *threads_behind;    /* by sample_number() */
};

/* A wait that is idle, by wait_number(), adds nothing of its own, but passes on the rest. */
void blame_init(struct blame *blame, const struct wait_graph *graph, const bool *idle);
void blame_deinit(struct blame *blame);

/* The time of other threads whose critical paths end at this wait, or this sample. */
static inline uint64_t blame_of_wait(const struct blame *blame, size_t wait_number)
{
	const struct wait_blame *behind = &blame->waits[wait_number];

	return behind->runnable_ns + behind->blocked_ns -
	       MIN(behind->passed_ns, behind->blocked_ns);
}

uint64_t blame_of_sample(const struct blame *blame, const struct wait_graph *graph,
			 const struct sample *sample);

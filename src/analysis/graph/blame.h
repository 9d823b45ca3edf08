/* How long other threads were held up behind each wait and each sample.
 *
 * Following every wait's critical path would take quadratic time in a convoy. So each wait passes
 * on its own length and what stands behind it in one step, spread evenly over its time. */
#pragma once

#include "analysis/graph/wait_graph.h"

struct blame {
	/* By wait_number(): the thread time behind it, less what went on to the thread that it
	 * waited for; and roughly all that is behind its blocked part. */
	uint64_t *kept_ns;
	float *behind_blocked_ns;
	float *threads_behind; /* by sample_number() */
};

/* A wait that is idle, by wait_number(), adds nothing of its own, but passes on the rest. */
void blame_init(struct blame *blame, const struct wait_graph *graph, const bool *idle);
void blame_deinit(struct blame *blame);

/* The time of other threads whose critical paths end at this wait, or this sample. */
static inline uint64_t blame_of_wait(const struct blame *blame, size_t wait_number)
{
	return blame->kept_ns[wait_number];
}

uint64_t blame_of_sample(const struct blame *blame, const struct wait_graph *graph,
			 const struct sample *sample);

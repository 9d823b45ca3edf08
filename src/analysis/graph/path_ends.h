/* Where many critical paths are at each instant, without following each of them. In a queue for a
 * lock every waiter's path runs through all that are ahead of it, which takes quadratic time.
 *
 * At any instant the waits form trees, and all paths in a tree end at its root. */
#pragma once

#include "analysis/graph/wait_graph.h"

struct thread_interval {
	thread_index thread;
	struct interval interval;
};

typedef VEC(struct thread_interval) thread_intervals;

/* Time in which the thread waited for no other recorded thread. */
struct path_end {
	thread_index thread;
	struct interval interval;
	uint32_t paths;
	bool own; /* the one path is the thread's own; else all are of threads that waited for it */
};

/* For the paths of `starts`. Those of one thread must not overlap. */
void path_ends_each(const struct wait_graph *graph, const thread_intervals *starts,
		    void (*take)(void *context, const struct path_end *end), void *context);

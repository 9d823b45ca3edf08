/* Cycles of threads that each wait for a mutex that the next one owns. */
#pragma once

#include "analysis/graph/wait_graph.h"

struct deadlock {
	/* Each one's lock_owner is the thread of the next, and the last one's that of the first. */
	VEC(const struct wait *) waits;
	struct interval seen; /* while all of them were waiting */
	bool began_before;    /* the range */
};

struct deadlocks {
	VEC(struct deadlock) list;
};

/* Those with a selected thread in them, or all. */
void deadlocks_init(struct deadlocks *deadlocks, const struct wait_graph *graph, bool all);
void deadlocks_deinit(struct deadlocks *deadlocks);

bool deadlocks_contain(const struct deadlocks *deadlocks, const struct wait *wait);

/* The first half of the idle rule: whether a place where a thread waits is where it rests. */
#pragma once

#include "analysis/classify/wait_rules.h"
#include "analysis/graph/wait_graph.h"
#include "base/map.h"

/* The waits of one thread whose stacks have the same names. */
struct wait_site {
	thread_index thread;
	stack_id stack;
	object_id object; /* of the latest */
	uint8_t reason, need, rule;
	bool never_idle;
	bool clipped; /* a wait reaches past an end of the recording, or to the thread's end */
	bool only_began_before;
	bool only_accepts;  /* every wait is a poll of a listening socket */
	double count;       /* estimated, where waits are sampled */
	uint64_t sightings; /* waits and samples */
	uint64_t blocked_ns;
	/* Parts of that, by what ended the wait. */
	uint64_t until_the_end_ns, by_recorded_thread_ns, for_turn_ns;
};

struct wait_sites {
	const struct wait_graph *graph;
	VEC(struct wait_site) list; /* thread by thread */
	struct map index;
	uint32_t *latest; /* by a stack's by_name: the last site that has it, from 1 */
};

/* Each site gets its rule. */
void wait_sites_init(struct wait_sites *sites, const struct wait_graph *graph);
void wait_sites_deinit(struct wait_sites *sites);

/* NULL if the thread never blocked there. */
const struct wait_site *wait_sites_find(const struct wait_sites *sites, thread_index thread,
					stack_id stack);

/* Whether its waker stood far deeper in its code than the waiter: work is handed out from the
 * depths of a program, and a result comes back from the top of a worker's loop. */
bool wait_was_handed_work(const struct wait_graph *graph, const struct wait *wait);

/* Whether the wait never ended, or did only because one of the two threads was ending. */
bool wait_lasts_until_the_end(const struct wait_graph *graph, const struct wait *wait);

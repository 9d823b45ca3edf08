/* What a thread was really waiting for: its time, with each blocked part replaced by what the
 * thread that ended it was doing meanwhile, and so on backwards. */
#pragma once

#include "analysis/graph/wait_graph.h"

#define NO_LINK UINT32_MAX

/* The first three are those of enum state. */
enum path_state {
	PATH_ON_CPU,
	PATH_RUNNABLE,
	PATH_BLOCKED,
	PATH_MIXED, /* mostly waits under the threshold, whose wakers are known only by sample */
};

/* Why a blocked segment was not followed further. */
enum path_stop {
	STOP_NONE,
	STOP_TIMER,
	STOP_INTERRUPT,
	STOP_OUTSIDE,       /* the waker is not recorded */
	STOP_UNFINISHED,    /* nothing had ended the wait by the end of the recording */
	STOP_UNKNOWN_WAKER, /* lost, or the blocked part was under the threshold */
	STOP_NOT_RECORDED,  /* the recording has nothing on the thread at that time */
	STOP_CYCLE,         /* it waits for a thread that waits for it */
	STOP_TOO_DEEP,
	STOP_COUNT
};

/* From from_ns to to_ns the path leaves thread `waiter` for thread `awaited`. */
struct path_link {
	uint64_t from_ns, to_ns;
	/* The last part of the wait. NULL if `waiter` was not born yet: `awaited` is its parent. */
	const struct wait *wait;
	thread_index waiter, awaited;
	uint32_t outer; /* the link that led to `waiter`, or NO_LINK */
};

struct path_segment {
	uint64_t start_ns, duration_ns;
	struct totals spent;     /* adds up to the duration */
	const struct wait *wait; /* its last part, if this is a wait */
	/* On a CPU: its first. If mixed: one with the stack's usual waker. NULL if there is none.
	 */
	const struct sample *sample;
	thread_index thread;
	uint32_t link; /* the one that led to this thread, or NO_LINK */
	string_id comm;
	object_id object;
	stack_id stack; /* 0 where no sample fell; the heaviest one if mixed */
	uint8_t state;  /* enum path_state */
	uint8_t reason, stop;
};

/* A zeroed one is empty. It points into the timeline. */
struct critical_path {
	VEC(struct path_segment) segments; /* in time order, without gap or overlap */
	VEC(struct path_link) links;       /* each after its outer one */
};

void critical_path_find(struct critical_path *path, const struct wait_graph *graph,
			thread_index thread, uint64_t from_ns, uint64_t to_ns);
/* The thread's own segments: every wait stays with it. */
void critical_path_find_own(struct critical_path *path, const struct wait_graph *graph,
			    thread_index thread, struct interval interval);
void critical_path_deinit(struct critical_path *path);

const char *path_state_name(enum path_state state);
const char *path_stop_name(enum path_stop stop);

/* The waits of tasks that hold no thread, summed by place. This is task time: it overlaps thread
 * time, and is never added to it. */
#pragma once

#include "analysis/scan/interval.h"
#include "analysis/scan/keyed.h"

struct task_waits {
	uint32_t source, pid;
	string_id comm;
	stack_id stack;
	object_id object;
	uint8_t task_kind, reason;
	bool dormant;         /* the tasks have not run since the recording began */
	bool sampled;         /* else it is exact */
	uint64_t task_number; /* 0 if there were several */
	uint64_t ns;
	/* Only if it is sampled: the dormant part of `ns`, the end of the last interval that had
	 * any of it, and the mean number of dormant tasks in that interval. */
	uint64_t dormant_ns, until_ns;
	double last_dormant;
	/* Only if it is exact. */
	uint64_t count, longest_ns, longest_start_ns;
	uint32_t longest_thread; /* a thread_index */
};

/* Sampled waits, before they are summed. */
struct task_sample {
	struct task_waits waits;
	struct interval during; /* inside the range */
};

/* A zeroed one is empty. */
struct task_wait_sums {
	VEC(struct task_waits) list;
	struct key_index index;
};

void task_wait_sums_deinit(struct task_wait_sums *sums);
void task_wait_sums_add(struct task_wait_sums *sums, const struct task_waits *waits);

/* Whether the tasks only wait for work. A wait for a lock never does. */
bool task_waits_are_idle(const struct task_waits *waits, const struct catalog *catalog);

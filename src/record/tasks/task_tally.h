/* Sums the sampled waits of one process's tasks, from one checkpoint to the next. */
#pragma once

#include "record/decode/processes.h"

/* Where a task was seen to wait. */
struct task_wait {
	uint64_t number;  /* the runtime's for the task, or 0 */
	uint64_t address; /* of the lock or channel, or 0 */
	stack_id stack;   /* 0 if it does not wait */
	object_id object; /* instead of an address */
	uint8_t reason;
	bool dormant; /* it has not run since sampling began */
};

struct task_sum {
	struct task_wait wait;
	uint64_t ns;
};

/* A zeroed one is empty. */
struct task_tally {
	VEC(struct task_sum) sums;
	struct map index;
};

void task_tally_deinit(struct task_tally *tally);
void task_tally_add(struct task_tally *tally, const struct task_wait *wait, uint64_t ns);
/* Writes the sums as records like `common`, and empties it. `process` may be NULL. */
void task_tally_flush(struct task_tally *tally, struct feed *feed, const struct process *process,
		      const struct record_task_waits *common);

object_id task_wait_object(const struct task_wait *wait, struct feed *feed,
			   const struct process *process, uint32_t pid);

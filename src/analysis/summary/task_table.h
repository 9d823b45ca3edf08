/* Where goroutines and async tasks wait, in their own time. */
#pragma once

#include "analysis/classify/selection.h"

struct task_group {
	/* Stacks with the same names are one, and `dormant` means nothing. Its time over the
	 * recording's is the mean number of tasks that wait there. */
	struct task_waits waits;
	bool idle;
	/* For a mutex: where its holder most likely waits, or NULL. No mutex knows its holder. This
	 * is the longest wait further down in the function that takes the lock, provided that
	 * those waits are of one task at a time. */
	const struct task_group *holder;
	frame_id locker; /* that function */
};

/* Longest first, and the idle ones last. */
struct task_table {
	VEC(struct task_group) groups;
};

void task_table_init(struct task_table *table, const struct selection *selection);
void task_table_deinit(struct task_table *table);

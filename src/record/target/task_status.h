/* Tasks as /proc lists them. Nothing here takes a lock that a stuck process may hold. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct task_status {
	char name[64];
	char state;
	uint32_t pid, parent_pid, thread_count;
};

typedef VEC(struct task_status) task_status_vec;

/* False if there is no such task. */
bool task_status_read(uint32_t id, struct task_status *status);
/* A process lives on without its main thread. */
bool task_status_has_exited(const struct task_status *status, bool whole_process);

/* The living processes other than this one. */
task_status_vec task_status_list(void);
/* Those of them with that name, as in comm_matches(). Failing that, those whose program's file has
 * the name, and then those whose name differs only in case. */
task_status_vec task_status_find(const char *name);
void task_status_vec_deinit(task_status_vec *statuses);

/* The suspended asyncio tasks of a running CPython 3.14, each with its chain of awaits. */
#pragma once

#include "base/vec.h"
#include "runtime/python/state.h"

/* The section .AsyncioDebug of the module _asyncio: offsets, and the sizes of their structures. */
struct asyncio_layout {
	uint64_t task_size, task_name, task_awaited_by, task_is_task, task_awaited_by_is_set;
	uint64_t task_coroutine, task_node;
	uint64_t interpreter_size, interpreter_tasks;
	uint64_t thread_size, thread_loop, thread_running_task, thread_tasks;
};

enum {
	ASYNCIO_TASKS_MOST = 100000,
	ASYNCIO_AWAITS_MOST = 128
};

typedef VEC(uint64_t) asyncio_task_vec;

/* Adds the addresses of the tasks that are not done. */
void asyncio_list_tasks(const struct python *python, const struct asyncio_layout *asyncio,
			struct memory *memory, asyncio_task_vec *tasks);

/* Outermost first, and without their checks. An unknown frame ends a chain that is too long. */
struct asyncio_awaits {
	size_t count; /* 0 unless it waits for a future */
	struct raw_managed_frame frames[ASYNCIO_AWAITS_MOST];
};

void asyncio_read_awaits(const struct python *python, const struct asyncio_layout *asyncio,
			 struct memory *memory, uint64_t task, struct asyncio_awaits *awaits);
/* False if one of them has no code object. */
bool asyncio_add_checks(const struct python *python, struct memory *memory,
			struct asyncio_awaits *awaits);

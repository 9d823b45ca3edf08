/* A Python thread's state, its name, and its wait for the GIL. */
#pragma once

#include "runtime/python/state.h"

/* Sets `walk` at the innermost frame of the thread with its thread pointer. False for none. */
bool python_find_thread(struct python *python, struct memory *memory, struct python_walk *walk);

/* As in struct runtime_reader. */
bool python_thread_name(void *state, struct memory *memory, struct thread_key thread,
			char name[THREAD_NAME_SIZE]);
struct raw_runtime_lock python_find_lock(void *state, struct memory *memory,
					 uint64_t thread_pointer, uint64_t futex);

/* Java threads: their names, the locks that they wait for, and who holds those. */
#pragma once

#include "runtime/jvm/hotspot.h"

/* Returns false until the JVM has loaded the classes of threads and strings. */
bool jvm_threads_init(struct hotspot *hotspot, struct memory *memory);
void jvm_threads_forget(struct hotspot *hotspot);

/* See struct runtime_reader. */
bool jvm_thread_name(void *state, struct memory *memory, struct thread_key key,
		     char name[THREAD_NAME_SIZE]);
struct raw_runtime_lock jvm_find_lock(void *state, struct memory *memory, uint64_t thread_pointer,
				      uint64_t futex);
bool jvm_name_lock(void *state, struct memory *memory, const struct raw_runtime_lock *lock,
		   char *name, size_t size);

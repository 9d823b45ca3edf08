/* Java threads: their names, the locks that they wait for, and who holds those. */
#pragma once

#include "runtime/jvm/hotspot.h"

/* Returns false until the JVM has loaded the classes of threads and strings. */
bool jvm_threads_init(struct hotspot *hotspot, struct memory *memory);
void jvm_threads_forget(struct hotspot *hotspot);

/* The thread whose stack holds the address, or NULL. */
const struct java_thread *jvm_thread_of_stack(struct hotspot *hotspot, struct memory *memory,
					      uint64_t address);

/* Ends a library's computation that untrusted input could make endless. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False unless the work was done within this much CPU time. It may be left at any instruction, so
 * it must neither allocate nor take a lock. */
bool time_limit_run(uint64_t cpu_ns, void (*work)(void *context), void *context);

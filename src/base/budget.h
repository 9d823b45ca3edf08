/* Caps on a reader's memory and CPU time, which grow with the bytes of recordings that it reads.
 *
 * A few bytes can ask for any amount of work, in more ways than single limits can name. So a timer
 * watches the whole process, and ends it with an error and status 1 once it is past a cap. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Fails if OFFCPU_MEMORY_LIMIT or OFFCPU_TIME_LIMIT, which replace the caps, is malformed. */
MUST_CHECK struct error *budget_start(void);
/* For bytes that passed their checksums, so that a hole or padding in a file earns nothing. */
void budget_credit(uint64_t bytes_read);

/* The machine's memory, or the lowest limit of this process's cgroups if that is less. */
uint64_t memory_size_bytes(void);
/* The lowest memory.max from the cgroup "/a/b" up, or UINT64_MAX. `mount` is that of cgroup v2. */
uint64_t cgroup_memory_limit(const char *mount, const char *cgroup);

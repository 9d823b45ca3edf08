#pragma once

#include <stdint.h>

/* The machine's memory, or the lowest limit of this process's cgroups if that is less. */
uint64_t memory_size_bytes(void);
/* The lowest memory.max from the cgroup "/a/b" up, or UINT64_MAX. `mount` is that of cgroup v2. */
uint64_t cgroup_memory_limit(const char *mount, const char *cgroup);

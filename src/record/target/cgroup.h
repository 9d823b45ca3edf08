/* Finds a cgroup of the v2 hierarchy. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* By its full path, by its path from the root of the hierarchy as /proc/PID/cgroup and perf give
 * it, by the name of a systemd service or scope, or by a container's id. The caller frees *path. */
MUST_CHECK struct error *cgroup_find(const char *name, char **path, uint64_t *id);

/* From the root of the hierarchy. NULL if the cgroup is gone or outside our cgroup namespace, and
 * without CAP_DAC_READ_SEARCH. The caller frees it. */
char *cgroup_path_of(uint64_t id);

/* False, with *id as it was, if there is no cgroup at that full path. */
bool cgroup_read_id(const char *path, uint64_t *id);

/* Tells the walkers which processes have a runtime, and how it is laid out. An entry is for a whole
 * family where it can be, so that a forked child has managed frames from its first event on. */
#pragma once

#include "base/map.h"
#include "record/bpf/raw.h"

/* Starts zeroed, but for the first two. */
struct runtime_table {
	int map_fd;
	volatile struct raw_control *control;
	struct map entries; /* by token */
};

/* A process's part in it. Starts zeroed. */
struct runtime_listing {
	uint64_t family; /* that the process had then */
	uint64_t token;  /* of its entry, or 0 */
};

/* False if there is no room. */
bool runtime_table_add(struct runtime_table *table, struct runtime_listing *listing, uint64_t space,
		       uint64_t family, const struct raw_runtime *runtime);
void runtime_table_remove(struct runtime_table *table, struct runtime_listing *listing);

/* Tells the walkers which processes have a runtime, and how it is laid out. An entry is for a whole
 * family where it can be, so that a forked child has managed frames from its first event on. */
#pragma once

#include "base/map.h"
#include "record/bpf/programs.h"
#include "record/common/feed.h"

struct runtime_table {
	struct programs *programs;
	struct feed *feed;  /* for notes */
	struct map entries; /* by token */
	enum walker_state {
		WALKER_NOT_TRIED,
		WALKER_LOADED,
		WALKER_REFUSED
	} walkers[RAW_UNWINDER];
	bool was_full;
};

/* A process's part in it. Starts zeroed. */
struct runtime_listing {
	uint64_t family; /* that the process had then */
	uint64_t token;  /* of its entry, or 0 */
};

void runtime_table_init(struct runtime_table *table, struct programs *programs, struct feed *feed);
/* After each listing has been removed. */
void runtime_table_deinit(struct runtime_table *table);

/* Loads the runtime's walker, if it is the first of its kind. A failure leaves a note. */
void runtime_table_add(struct runtime_table *table, struct runtime_listing *listing, uint64_t space,
		       uint64_t family, const struct raw_runtime *runtime);
void runtime_table_remove(struct runtime_table *table, struct runtime_listing *listing);

/* How deep each thread's spans lie in one another, going by their times. Readers visit a wait once
 * for each span around it, so without a limit a small file could ask for quadratic time. */
#pragma once

#include "base/map.h"
#include "store/record.h"

/* A zeroed one is empty. It remembers threads that have ended, since they can return. */
struct span_nesting {
	struct map by_thread;
};

void span_nesting_deinit(struct span_nesting *nesting);

/* Takes spans as they end. Returns 1 more than the highest result for any that this one overlaps.
 */
uint32_t span_nesting_add(struct span_nesting *nesting, const struct record_span *span);

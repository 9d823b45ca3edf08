/* The rules of record.h on order and anchors. The sink and the reader hold records to the same. */
#pragma once

#include "base/map.h"
#include "store/record.h"

struct anchor {
	uint64_t time_ns;
	struct totals totals;
};

/* A zeroed one is at the start of a file. */
struct rules {
	struct map anchors; /* the last of each live thread */
	bool has_info, has_checkpoint, has_end;
	uint32_t event_count, run_sample_count, run_remark_count, run_request_count;
	uint64_t checkpoint_ns; /* the last; before the first, the start */
};

void rules_deinit(struct rules *rules);

/* NULL if the record may come next, and then it has. Else what is wrong, and nothing changed. */
const char *rules_admit(struct rules *rules, const struct record *record);

/* NULL unless the thread is live. */
const struct anchor *rules_anchor(const struct rules *rules, thread_id thread);

/* How deep each thread's spans lie in one another, going by their times. Readers visit a wait once
 * for each span around it, so without a limit a small file could ask for quadratic time. */

/* A zeroed one is empty. It remembers threads that have ended, since they can return. */
struct span_nesting {
	struct map by_thread;
};

void span_nesting_deinit(struct span_nesting *nesting);

/* Takes spans as they end. Returns 1 more than the highest result for any that this one overlaps.
 */
uint32_t span_nesting_add(struct span_nesting *nesting, const struct record_span *span);

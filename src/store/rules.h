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

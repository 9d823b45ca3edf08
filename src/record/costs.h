/* What recording costs and loses, as increases from one checkpoint to the next. */
#pragma once

#include "record/common/feed.h"
#include "record/overload/governor.h"

struct cost_readings {
	uint64_t runs[RAW_PROGRAMS], ns[RAW_PROGRAMS], ordinary_ns[RAW_PROGRAMS];
	uint64_t samples; /* on a CPU */
	uint64_t lost[LOSS_COUNT];
	struct record_overhead overhead;
};

struct costs {
	struct feed *feed;
	struct programs *programs;
	struct channels *channels;
	const struct governor *governor;
	bool measure_self;
	uint64_t wakeups;
	struct cost_readings last;
	uint64_t lost[LOSS_COUNT]; /* since the start */
};

void costs_init(struct costs *costs, struct feed *feed, struct programs *programs,
		struct channels *channels, const struct governor *governor, bool measure_self);
/* Leaves the cost of arming out. */
void costs_start(struct costs *costs);

/* Puts the records of self-measurement, and fills in the checkpoint's losses. */
void costs_settle(struct costs *costs, struct record_checkpoint *checkpoint);

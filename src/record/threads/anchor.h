/* Keeps a thread's anchors in order (see store/record.h).
 *
 * A checkpoint works out a running thread's totals from outside. If the thread switched within
 * nanoseconds of that instant, the hooks' own figures disagree with them by that much. */
#pragma once

#include "store/record.h"

struct anchor {
	uint64_t time_ns;
	struct totals totals;
};

/* Moves the anchor forward to time_ns, which is not before it, coming as near to `reported` as it
 * can while no total falls and all time is accounted for. */
void anchor_advance(struct anchor *anchor, uint64_t time_ns, const struct totals *reported);

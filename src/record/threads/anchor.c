#include "record/threads/anchor.h"

#include <sys/param.h>

void anchor_advance(struct anchor *anchor, uint64_t time_ns, const struct totals *reported)
{
	uint64_t left_ns = time_ns - anchor->time_ns;

	/* On-CPU time is the only kind that is ever inferred, so it takes what remains. */
	for (int state = STATE_BLOCKED; state > STATE_ON_CPU; state--) {
		uint64_t *total_ns = &anchor->totals.ns[state];
		uint64_t gain_ns = MIN(MAX(reported->ns[state], *total_ns) - *total_ns, left_ns);

		*total_ns += gain_ns;
		left_ns -= gain_ns;
	}
	anchor->totals.ns[STATE_ON_CPU] += left_ns;
	anchor->time_ns = time_ns;
}

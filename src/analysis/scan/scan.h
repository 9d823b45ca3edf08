/* Turns records into each thread's time, in one pass whose memory does not grow with events.
 *
 * Waits and stretches tile a thread's time inside the range exactly. Samples share out the
 * stretches: their weights add up to the stretches' totals, state by state. So waits plus samples
 * also add up to wall time. */
#pragma once

#include "analysis/scan/filter.h"
#include "analysis/scan/idle_set.h"
#include "base/error.h"

struct input {
	VEC(const char *) paths;
	struct filter filter;
	void (*progress)(uint64_t bytes_read, uint64_t bytes_in_all); /* optional */
	/* With filter.no_idle: idle_set_load(), which is built on a scan itself. */
	struct error *(*load_idle)(const struct input *input, struct idle_set *set,
				   struct catalog **catalog);
};

/* Fills a zeroed *recording as it goes; deinit it after a failure too. Frame names and thread
 * totals are final only at the end. */
MUST_CHECK struct error *scan(const struct input *input, const struct scan_visitor *visitor,
			      struct recording *recording);

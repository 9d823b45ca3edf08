/* The shared filters, applied to the raw records of one file. Nothing is clipped: a record is
 * selected if any part of it is. Those about the recording as a whole always are. */
#pragma once

#include "analysis/scan/interval.h"
#include "analysis/scan/scan.h"
#include "base/map.h"

struct record_filter {
	bool by_thread;
	struct map threads, processes; /* the selected ones */
	struct interval range;
	unsigned states;
};

/* Reads the file once, if the filter needs that. Deinit after a failure too. */
MUST_CHECK struct error *record_filter_init(struct record_filter *selection,
					    const struct filter *filter, const char *path);
void record_filter_deinit(struct record_filter *selection);

bool record_filter_selects(const struct record_filter *selection, const struct record *record);

/* The shared filters, applied to the raw records of one file. Nothing is clipped: a record is
 * selected if any part of it is. Those about the recording as a whole always are. */
#pragma once

#include "analysis/scan/interval.h"
#include "analysis/scan/scan.h"
#include "base/map.h"

struct record_filter {
	const struct filter *filter;
	bool by_thread;
	struct map threads, processes; /* the selected ones */
	struct map other_names;        /* threads whose present name is not selected */
	struct map cgroups;            /* by pid */
	struct interval range;
	unsigned states;
};

/* Reads the file once, if the filter needs that. Deinit after a failure too. */
MUST_CHECK struct error *record_filter_init(struct record_filter *selection,
					    const struct filter *filter, const char *path);
void record_filter_deinit(struct record_filter *selection);

/* For each record in turn. */
bool record_filter_selects(struct record_filter *selection, const struct catalog *catalog,
			   const struct record *record);

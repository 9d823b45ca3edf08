/* The scanner's part for requests: sums each endpoint's counts into the recording, and hands out
 * the requests that are on the timeline. */
#pragma once

#include "analysis/scan/keyed.h"
#include "analysis/scan/tracker.h"

struct request_scan {
	const struct scanner_options *options;
	const struct tracker *tracker;
	const struct window *window;
	struct recording *recording;
	struct key_index endpoints, listeners;
	VEC(struct interval) active; /* as recording.endpoints */
	struct map selected_pids;
	VEC(struct record) run;                /* since the last checkpoint */
	VEC(struct record_request_event) open; /* at the last checkpoint */
};

/* The caller fills in the four pointers of a zeroed one. */
void request_scan_deinit(struct request_scan *scan);

/* Takes any record but a CHECKPOINT. */
void request_scan_put(struct request_scan *scan, const struct record *record);
void request_scan_checkpoint(struct request_scan *scan, struct interval during);
/* Hands out the requests that were open at the last checkpoint. */
void request_scan_flush(struct request_scan *scan);

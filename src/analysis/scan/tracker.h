/* Follows each thread from anchor to anchor, and tiles its time with waits and stretches.
 * The scanner's inner part: store/record.h states the rules that it rests on. */
#pragma once

#include "analysis/scan/scan_emitter.h"

struct tracker;

struct tracker *tracker_create(const struct scanner_options *options, struct recording *recording);
void tracker_destroy(struct tracker *tracker);

/* Threads start afresh from their next anchor. */
void tracker_open_window(struct tracker *tracker, const struct window *window);
/* Takes the records about threads, DETAIL and CHECKPOINT, and ignores the others. */
void tracker_put(struct tracker *tracker, const struct record *record);
/* NO_THREAD for one that it has not met. */
thread_index tracker_index_of(const struct tracker *tracker, thread_id thread);
/* Hands out the open waits up to the last checkpoint. */
void tracker_flush(struct tracker *tracker);

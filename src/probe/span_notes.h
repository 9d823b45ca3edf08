/* Says, once each, why the spans do not hold all calls. Functions go by their place among the
 * --span options. */
#pragma once

#include "base/map.h"
#include "record/bpf/raw.h"
#include "record/feed.h"
#include "record/options.h"

/* Starts zeroed, but for the first two. */
struct span_notes {
	struct feed *feed;
	const struct recorder_options *options;
	struct map facts; /* by function */
	bool noted_leaderless;
};

void span_notes_deinit(struct span_notes *notes);

void span_notes_omission(struct span_notes *notes, uint32_t function, const char *reason);
void span_notes_same_code(struct span_notes *notes, uint32_t function, uint32_t counted_as);

/* A call is in the recording, ended or not. */
void span_notes_call(struct span_notes *notes, uint32_t function);
void span_notes_overlap(struct span_notes *notes, uint32_t function);
/* `functions` are raw_function_bit()s. */
void span_notes_no_return(struct span_notes *notes, uint64_t functions);
void span_notes_exit(struct span_notes *notes, const struct raw_exit *exit);

/* Names the functions of which no call was seen. */
void span_notes_finish(struct span_notes *notes);

/* Where the pieces of a thread's time leave a scan: cut to the range, added to the thread's totals,
 * filtered, and moved to the recording's clock. They come in whole, on their source's clock. */
#pragma once

#include "analysis/scan/interval.h"
#include "analysis/scan/sample_weights.h"
#include "analysis/scan/scanner_options.h"

/* Where the records that follow come from. Times are on that source's own clock. */
struct window {
	uint32_t source;
	int64_t shift_ns;
	uint64_t start_ns;
	struct interval range; /* the part of the window to hand out */
	uint64_t threshold_ns;
	/* For each of the source's counters: its place in recording.counters, or COUNTERS_MAX. */
	uint32_t counter_count;
	uint8_t counter_places[COUNTERS_MAX];
};

/* There is one for each thread that ever lived, so the fields are in order of size. */
struct track {
	uint64_t done_ns; /* all before this has been handed out */
	/* When `other_name` last changed, and the time under other names from done_ns up to then.
	 */
	uint64_t renamed_ns, other_names_ns;
	/* Its last anchor, if anchored. */
	uint64_t anchor_ns;
	struct totals totals;
	/* The wait that began at that anchor, if waiting. */
	uint64_t runnable_from_ns; /* UINT64_MAX while blocked */
	uint64_t labelled_ns;      /* the part of thread.totals from before its present label */
	struct cause cause;
	string_id label;
	thread_id lock_owner;
	thread_index index;
	uint32_t cpu;
	bool matches;    /* the filters on ids */
	bool other_name; /* at present, than those of the filter */
	bool anchored, waiting;
};

struct scan_emitter {
	const struct scan_visitor *visitor;
	const struct filter *filter;
	const struct idle_set *idle;
	struct recording *recording;
	struct sample_weights *weights;
	stack_id lost_stack;
	unsigned states;
	struct window window;
	uint64_t checkpoint_ns; /* the last */
};

void scan_emitter_init(struct scan_emitter *emitter, const struct scanner_options *options,
		       struct recording *recording);
void scan_emitter_deinit(struct scan_emitter *emitter);

/* The thread has had its present name since then. */
void scan_emitter_name(const struct scan_emitter *emitter, struct track *track, uint64_t time_ns);

void scan_emitter_wait(struct scan_emitter *emitter, struct track *track, struct wait_event *wait);
/* A wait too short for the timeline, whose times are known all the same. */
void scan_emitter_wait_as_stretch(struct scan_emitter *emitter, struct track *track,
				  const struct wait_event *wait);
/* Time in which the order of the states is not known. */
void scan_emitter_mixed(struct scan_emitter *emitter, struct track *track, uint64_t start_ns,
			const struct totals *spent);
void scan_emitter_span(const struct scan_emitter *emitter, const struct track *track,
		       const struct record_span *record, bool unfinished);
void scan_emitter_task_waits(const struct scan_emitter *emitter,
			     const struct record_task_waits *record);

/* Samples leave at the next checkpoint, when their weights are known. */
void scan_emitter_sample(struct scan_emitter *emitter, struct track *track,
			 const struct record_sample *record);
void scan_emitter_short_wait(struct scan_emitter *emitter, const struct track *track,
			     const struct record_short_wait *wait);
void scan_emitter_checkpoint(struct scan_emitter *emitter, uint64_t time_ns);

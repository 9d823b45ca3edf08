/* A scan kept in memory, thread by thread, for the readers that look back and forth. */
#pragma once

#include "analysis/scan/list_arena.h"
#include "analysis/scan/scan.h"

#define LANE_LIST(type)                                                                            \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count;                                                                      \
	}

/* Each list is in order of its start. */
struct lane {
	LANE_LIST(struct wait) waits;
	LANE_LIST(struct stretch) stretches;
	LANE_LIST(struct sample) samples;
	LANE_LIST(struct span) spans;
	/* Those that it ended, or else began; if nobody has read one, the main thread has it. */
	LANE_LIST(const struct request_event *) requests;
	/* Bits by the enum reason of its waits, so that a search can pass the lane by. */
	uint32_t reasons;
};

struct timeline {
	struct recording recording;
	VEC(struct lane) lanes;                             /* by thread_index */
	struct list_arena waits, stretches, samples, spans; /* what the lanes point into */
	VEC(uint64_t *) counter_blocks;
	VEC(struct request_event) requests; /* by their start; none of endpoints without turns */
	struct list_arena lane_requests;
};

static inline bool lane_waits_for(const struct lane *lane, enum reason reason)
{
	return lane->reasons & 1U << reason;
}

enum timeline_scope {
	TIMELINE_SELECTED,
	TIMELINE_SELECTED_EVENTS, /* without the stretches */
	/* Only the time filter removes anything, so that wakers can be followed anywhere;
	 * thread.selected still says what the other filters chose. */
	TIMELINE_ALL_THREADS,
	TIMELINE_ALL_EVENTS, /* the same without the stretches */
};

/* Fills a zeroed *timeline; deinit it after a failure too. */
MUST_CHECK struct error *timeline_load(struct timeline *timeline, const struct input *input,
				       enum timeline_scope scope);
void timeline_deinit(struct timeline *timeline);

/* The events of all of a timeline's threads, one by one in the order of their start. */
#pragma once

#include "analysis/scan/timeline.h"

/* Of events that start together, the earlier kind comes first. */
enum timeline_event_kind {
	TIMELINE_EVENT_REQUEST,
	TIMELINE_EVENT_SPAN,
	TIMELINE_EVENT_BLOCKED,  /* that part of a wait */
	TIMELINE_EVENT_RUNNABLE, /* likewise */
	TIMELINE_EVENT_SAMPLE,   /* on a CPU, or a part of a short wait; never a made-up one */
};

struct timeline_event {
	uint64_t time_ns;
	thread_index thread;
	enum timeline_event_kind kind;
	union {
		const struct request_event *const *request;
		const struct span *span;
		const struct wait *wait;
		const struct sample *sample;
	};
};

/* Start with { .timeline = ... } and the kinds wanted besides waits and on-CPU samples. */
struct event_merge {
	const struct timeline *timeline;
	bool requests, spans, short_waits;
	bool started;
	VEC(struct timeline_event) heads; /* a heap of the next of each list of each lane */
};

void event_merge_deinit(struct event_merge *merge);
/* False at the end. */
bool event_merge_next(struct event_merge *merge, struct timeline_event *event);

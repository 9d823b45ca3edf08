/* The events of all of a timeline's threads, one by one in the order of their start. */
#pragma once

#include "analysis/scan/timeline.h"

/* Of events that start together, the earlier kind comes first. */
enum happening_kind {
	HAPPENING_SPAN,
	HAPPENING_BLOCKED,  /* that part of a wait */
	HAPPENING_RUNNABLE, /* likewise */
	HAPPENING_SAMPLE,   /* on a CPU, or a part of a short wait; never a made-up one */
};

struct happening {
	uint64_t time_ns;
	thread_index thread;
	enum happening_kind kind;
	union {
		const struct span *span;
		const struct wait *wait;
		const struct sample *sample;
	};
};

/* A time above the number of a head, which settles ties. */
typedef unsigned __int128 chronicle_rank;

/* Start with { .timeline = ... } and the kinds wanted besides waits and on-CPU samples. */
struct chronicle {
	const struct timeline *timeline;
	bool spans, short_waits;
	VEC(struct happening) heads; /* the next of each list of each lane */
	/* A tournament of the heads: the winner first, then the loser of each match. Unlike a heap
	 * it is played again without a branch that depends on the times. */
	chronicle_rank *ranks;
};

void chronicle_deinit(struct chronicle *chronicle);
/* False at the end. */
bool chronicle_next(struct chronicle *chronicle, struct happening *happening);

/* A scan kept in memory, thread by thread, for the readers that look back and forth. */
#pragma once

#include "analysis/scan/lane.h"
#include "analysis/scan/scan.h"
#include "analysis/scan/value_pool.h"

struct timeline {
	struct recording recording;
	VEC(struct lane) lanes;                                  /* by thread_index */
	struct list_arena waits, stretch_blocks, samples, spans; /* what the lanes point into */
	struct value_pool waiters, wakers, wait_cpus;            /* and the waits */
	VEC(uint64_t *) counter_blocks;
	VEC(struct request_event) requests; /* by their start; none of endpoints without turns */
	struct list_arena lane_requests;
	VEC(struct task_sample) task_samples; /* only with TIMELINE_ALL_WITH_TASKS */
};

static inline const struct wait_cpu *timeline_wait_cpu(const struct timeline *timeline,
						       const struct wait *wait)
{
	return value_pool_at(&timeline->wait_cpus, wait->cpu_entry, sizeof(struct wait_cpu));
}

enum timeline_scope {
	TIMELINE_SELECTED,
	TIMELINE_SELECTED_EVENTS, /* without the stretches */
	/* Only the time filter removes anything, so that wakers can be followed anywhere;
	 * thread.selected still says what the other filters chose. */
	TIMELINE_ALL_THREADS,
	TIMELINE_ALL_EVENTS,     /* the same without the stretches */
	TIMELINE_ALL_WITH_TASKS, /* or with the task samples too */
};

/* Fills a zeroed *timeline; deinit it after a failure too. */
MUST_CHECK struct error *timeline_load(struct timeline *timeline, const struct input *input,
				       enum timeline_scope scope);
void timeline_deinit(struct timeline *timeline);

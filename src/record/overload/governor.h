/* Sets the threshold and the sampling rates. The budget lowers the rates for the target's sake.
 * To keep abreast of its rings, the recorder raises its priority, and then lowers the detail. */
#pragma once

#include "record/common/feed.h"
#include "record/overload/detail.h"
#include "record/overload/priority.h"
#include "record/overload/sampling_budget.h"
#include "record/perf/channels.h"

struct governor {
	const struct recorder_options *options;
	struct feed *feed;
	struct programs *programs;
	struct sampling *sampling;
	struct channels *channels;
	struct detail detail;
	struct priority priority;
	struct sampling_budget budget; /* its share is 0 if the rates are fixed */
	uint64_t interrupt_ns;         /* of each on-CPU sample */
	struct sampling_use use;       /* the part that the BPF programs do not count */
	uint64_t asked_hz;
	bool samples_only; /* at present */
	bool has_thinned;
};

/* Gives the loaded programs the detail that was asked for. The caller has set the pointers, and
 * `priority` is initialised apart. */
void governor_start(struct governor *governor, const struct recorder_options *options);
/* Once the recording's first records are out. */
void governor_begin_recording(struct governor *governor, uint64_t start_ns);

void governor_before_drain(struct governor *governor, const struct workload_signs *signs);
void governor_after_drain(struct governor *governor, const struct workload_signs *signs);
/* About ten times a second. */
void governor_tick(struct governor *governor);

/* What it took the recorder to unwind and name a sample, or a sampled wait's waker. */
void governor_count_decode(struct governor *governor, enum raw_kind event, uint64_t cost_ns);

/* With --sample-only: whether the hooks on switches are off from now on. */
void governor_sample_only(struct governor *governor, bool samples_only);
uint64_t governor_pass_period_ns(const struct governor *governor);
void governor_count_pass(struct governor *governor, size_t thread_count, size_t new_waits,
			 uint64_t cost_ns);

/* The samples that were taken of the target, and what they took from it, interrupts included. */
struct sampling_use governor_sampling_use(const struct governor *governor);

/* Keeps the recorder abreast of its rings: first by its priority, then by lowering the detail. */
#pragma once

#include "record/bpf/programs.h"
#include "record/common/feed.h"
#include "record/overload/detail.h"
#include "record/overload/priority.h"

struct governor {
	struct feed *feed;
	struct programs *programs;
	struct detail detail;
	struct priority priority;
	bool keeps_all_samples, has_thinned;
};

/* Gives the loaded programs the detail that was asked for. `priority` is initialised apart. */
void governor_start(struct governor *governor, struct feed *feed, struct programs *programs,
		    const struct recorder_options *options, size_t event_count);

void governor_before_drain(struct governor *governor, const struct workload_signs *signs);
void governor_after_drain(struct governor *governor, const struct workload_signs *signs);

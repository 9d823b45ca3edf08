/* The records that open a recording: the host, the settings and the perf events. */
#pragma once

#include "record/common/feed.h"
#include "record/perf/channels.h"

/* With -e, each event of the group is a counter. */
size_t preface_counter_count(const struct recorder_options *options,
			     const struct sampling *sampling);

/* `info` comes with its times and target set. Opens the feed. */
void preface_put(struct feed *feed, struct record_info info, const struct recorder_options *options,
		 const struct sampling *sampling, const struct channels *channels);

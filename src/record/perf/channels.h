/* All CPUs' rings and sampling events, merged into one stream in time order. */
#pragma once

#include "record/bpf/programs.h"
#include "record/perf/channel.h"
#include "record/perf/sampling.h"

/* A group's values on one CPU: time enabled, time running, then the counters. */
struct group_values {
	uint64_t values[RAW_COUNTER_VALUES];
};

struct channels_reader {
	void *context;
	/* `stack` goes with RAW_USER_COPIED and `group` with a group's sample; both may be NULL. */
	void (*event)(void *context, const struct raw_header *header,
		      const struct stack_bytes *stack, const struct group_values *group);
	/* A record of the kernel's own. */
	void (*sideband)(void *context, const struct perf_event_header *record, uint64_t time_ns,
			 int cpu);
};

struct channels;

/* Opens the rings, so that the loading of the BPF programs is not missed. Their descriptors join
 * epoll_fd with a NULL pointer. Destroy *channels after a failure too. */
MUST_CHECK struct error *channels_open(const struct recorder_options *options, size_t thread_count,
				       struct sampling *sampling, int epoll_fd,
				       struct channels **channels);
void channels_destroy(struct channels *channels);

/* Hands the rings to the programs and opens the sampling events, disabled. */
MUST_CHECK struct error *channels_connect(struct channels *channels, struct programs *programs);

/* Both return the time from the first CPU to the last. */
uint64_t channels_start_sampling(struct channels *channels);
uint64_t channels_stop_sampling(struct channels *channels);
/* See sampling_vary_rate(). */
void channels_vary_sampling(struct channels *channels);

/* Right after a drain: opens the CPUs that have come online, and closes those that have gone. */
MUST_CHECK struct error *channels_follow_hotplug(struct channels *channels);

/* While the caller is not waiting on epoll_fd, a thread spills the rings that fill up. */
void channels_set_waiting(struct channels *channels, bool waiting);

/* Over 100 with what was spilled. */
unsigned channels_fullest_percent(struct channels *channels);
/* Delivers all that happened up to now. */
void channels_drain(struct channels *channels, const struct channels_reader *reader);

uint64_t channels_bytes_read(const struct channels *channels);
struct cpus channels_cpus(const struct channels *channels);
const struct channel_layout *channels_layout(const struct channels *channels);

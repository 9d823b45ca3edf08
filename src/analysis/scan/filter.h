/* What the filters select. */
#pragma once

#include "analysis/scan/interval.h"
#include "analysis/scan/recording.h"
#include "base/comm.h"

/* An instant of --time. */
struct time_bound {
	enum {
		TIME_UNSET,
		TIME_OFFSET,     /* from the start */
		TIME_OF_DAY,     /* in the zone where it was recorded */
		TIME_LOCAL_DATE, /* since 1970 in that zone */
		TIME_UNIX
	} kind;
	uint64_t ns;
};

/* Goroutines and async tasks are the tasks here. */
enum whose {
	WHOSE_THREADS,
	WHOSE_TASKS,
	WHOSE_BOTH
};

/* An empty list or mask selects everything. */
struct filter {
	VEC(uint32_t) pids, tids;
	VEC(char *) comms;      /* of the name that a thread had at the time */
	VEC(char *) containers; /* the starts of their ids; likewise at the time */
	struct time_bound from, to;
	unsigned states; /* bits by enum state */
	bool no_idle;
	enum whose whose;
	uint64_t task_number;    /* 0 for any */
	bool interpreter_frames; /* keep them among the managed frames */
};

bool filter_has_ids(const struct filter *filter, uint32_t pid, uint32_t tid);
/* By its ids and its kind. */
bool filter_has_thread(const struct filter *filter, const struct record_thread *thread);
/* By its name and its cgroup, which both can change. */
bool filter_has_names(const struct filter *filter, const struct catalog *catalog, string_id comm,
		      string_id cgroup);

/* Once, after a scan by name: narrows each thread to its time under the selected names. */
void filter_narrow_threads(struct recording *recording);

/* Whether it can select only a part of a thread's time. */
static inline bool filter_goes_by_names(const struct filter *filter)
{
	return filter->comms.count || filter->containers.count;
}

static inline bool filter_names_threads(const struct filter *filter)
{
	return filter->pids.count || filter->tids.count || filter_goes_by_names(filter);
}

static inline bool filter_has_range(const struct filter *filter)
{
	return filter->from.kind != TIME_UNSET || filter->to.kind != TIME_UNSET;
}

static inline bool filter_has_state(const struct filter *filter, enum state state)
{
	return !filter->states || filter->states & 1U << state;
}

/* For a range that holds no recorded time. */
struct error *time_range_missed(const struct recording *recording);

/* A time of day alone could mean the day before or after: the recording's end decides. */
bool time_range_needs_end(const struct filter *filter);

/* On the clock of `first`, the earliest file's INFO. An open end is 0 or UINT64_MAX. */
struct interval time_range_resolve(const struct filter *filter, const struct record_info *first,
				   uint64_t end_ns);

/* What the filters select. */
#pragma once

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
	VEC(char *) comms; /* of the name that a thread had at the time */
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
bool filter_has_comm(const struct filter *filter, const struct catalog *catalog, string_id comm);

/* Once, after a scan by name: narrows each thread to its time under the selected names. */
void filter_narrow_threads(struct recording *recording);

static inline bool filter_names_threads(const struct filter *filter)
{
	return filter->pids.count || filter->tids.count || filter->comms.count;
}

static inline bool filter_has_range(const struct filter *filter)
{
	return filter->from.kind != TIME_UNSET || filter->to.kind != TIME_UNSET;
}

static inline bool filter_has_state(const struct filter *filter, enum state state)
{
	return !filter->states || filter->states & 1U << state;
}

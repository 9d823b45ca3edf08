/* What the filters select. */
#pragma once

#include "analysis/scan/scan.h"

bool filter_selects(const struct filter *filter, const struct catalog *catalog,
		    const struct thread *thread);
/* Also if the kernel cut the wanted name short. */
bool comm_matches(const char *comm, const char *wanted);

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

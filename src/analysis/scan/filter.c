#include "analysis/scan/filter.h"

static bool ids_select(const uint32_t *ids, size_t count, uint32_t id)
{
	for (size_t i = 0; i < count; i++)
		if (ids[i] == id)
			return true;
	return !count;
}

bool filter_selects(const struct filter *filter, const struct catalog *catalog,
		    const struct thread *thread)
{
	if (!ids_select(filter->pids.items, filter->pids.count, thread->pid) ||
	    !ids_select(filter->tids.items, filter->tids.count, thread->tid))
		return false;
	vec_for_each(wanted, &filter->comms) {
		if (comm_matches(catalog_string(catalog, thread->comm), *wanted))
			return true;
	}
	return !filter->comms.count;
}

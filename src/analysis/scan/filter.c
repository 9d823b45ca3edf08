#include "analysis/scan/filter.h"

#include "analysis/scan/interval.h"
#include "base/cgroup_path.h"

static bool ids_select(const uint32_t *ids, size_t count, uint32_t id)
{
	for (size_t i = 0; i < count; i++)
		if (ids[i] == id)
			return true;
	return !count;
}

bool filter_has_ids(const struct filter *filter, uint32_t pid, uint32_t tid)
{
	return ids_select(filter->pids.items, filter->pids.count, pid) &&
	       ids_select(filter->tids.items, filter->tids.count, tid);
}

bool filter_has_thread(const struct filter *filter, const struct record_thread *thread)
{
	return filter_has_ids(filter, thread->pid, thread->tid) &&
	       filter->whose != (thread->task_kind == TASK_THREAD ? WHOSE_TASKS : WHOSE_THREADS) &&
	       (!filter->task_number || filter->task_number == thread->task_number);
}

static bool has_comm(const struct filter *filter, const struct catalog *catalog, string_id comm)
{
	vec_for_each(wanted, &filter->comms) {
		if (comm_matches(catalog_string(catalog, comm), *wanted))
			return true;
	}
	return !filter->comms.count;
}

static bool has_cgroup(const struct filter *filter, const struct catalog *catalog, string_id cgroup)
{
	vec_for_each(wanted, &filter->containers) {
		if (cgroup_path_is_in_container(catalog_string(catalog, cgroup), *wanted))
			return true;
	}
	return !filter->containers.count;
}

bool filter_has_names(const struct filter *filter, const struct catalog *catalog, string_id comm,
		      string_id cgroup)
{
	return has_comm(filter, catalog, comm) && has_cgroup(filter, catalog, cgroup);
}

void filter_narrow_threads(struct recording *recording)
{
	for (thread_index i = 0; i < recording->threads.count; i++) {
		struct thread *thread = &recording->threads.items[i];
		struct totals kept = totals_since(&thread->totals, &thread->other_names);

		thread->selected = thread->selected && totals_sum(&kept);
		if (!thread->selected) {
			thread->other_names = (struct totals){ 0 };
			continue;
		}

		/* Switches are counted by checkpoint, so they are taken as spread evenly. */
		double share = (double)totals_sum(&kept) / (double)totals_sum(&thread->totals);

		thread->comm = thread->selected_comm;
		thread->totals = kept;
		thread->switches = scaled(thread->switches, share);
		for (size_t j = 0; j < HISTOGRAM_BUCKETS && recording->histograms.count; j++)
			recording->histograms.items[i].counts[j] =
				scaled(recording->histograms.items[i].counts[j], share);
	}
}

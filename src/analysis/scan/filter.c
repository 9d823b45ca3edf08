#include "analysis/scan/filter.h"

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

/* From --time to instants of a recording. */

#define NS_PER_DAY ((int64_t)NS_PER_S * 24 * 60 * 60)

/* From the recording's start. Wide enough for any date. */
typedef __int128 offset_ns;

static offset_ns local_start_ns(const struct record_info *first)
{
	return first->start_unix_ns + (offset_ns)first->utc_offset_s * (int64_t)NS_PER_S;
}

static offset_ns within_a_day(offset_ns ns)
{
	return (ns % NS_PER_DAY + NS_PER_DAY) % NS_PER_DAY;
}

/* The first time that the clock reads so during the recording, or else the nearest. */
static offset_ns nearest_time_of_day(uint64_t of_day_ns, const struct record_info *first,
				     uint64_t end_ns)
{
	offset_ns next = within_a_day(of_day_ns - local_start_ns(first));
	offset_ns past_end = next - ((offset_ns)end_ns - first->start_ns);

	return past_end <= NS_PER_DAY - next ? next : next - NS_PER_DAY;
}

static offset_ns offset_of(struct time_bound bound, const struct record_info *first,
			   uint64_t end_ns)
{
	switch (bound.kind) {
	case TIME_OF_DAY:
		return nearest_time_of_day(bound.ns, first, end_ns);
	case TIME_LOCAL_DATE:
		return bound.ns - local_start_ns(first);
	case TIME_UNIX:
		return (offset_ns)bound.ns - first->start_unix_ns;
	default:
		return bound.ns;
	}
}

/* Never 0, which stands for an open end. */
static uint64_t instant_of(offset_ns offset, const struct record_info *first)
{
	offset_ns instant = first->start_ns + offset;

	return instant < 1 ? 1 : instant > UINT64_MAX ? UINT64_MAX : (uint64_t)instant;
}

bool time_range_needs_end(const struct filter *filter)
{
	return (filter->from.kind == TIME_OF_DAY) != (filter->to.kind == TIME_OF_DAY);
}

struct interval time_range_resolve(const struct filter *filter, const struct record_info *first,
				   uint64_t end_ns)
{
	offset_ns from = offset_of(filter->from, first, end_ns);
	offset_ns to = offset_of(filter->to, first, end_ns);

	/* The first such range that is not over at the start. It may cross midnight. */
	if (filter->from.kind == TIME_OF_DAY && filter->to.kind == TIME_OF_DAY) {
		to = within_a_day(filter->to.ns - local_start_ns(first) - 1) + 1;
		from = to - within_a_day((offset_ns)filter->to.ns - filter->from.ns);
	}
	return (struct interval){
		.from_ns = filter->from.kind == TIME_UNSET ? 0 : instant_of(from, first),
		.to_ns = filter->to.kind == TIME_UNSET ? UINT64_MAX : instant_of(to, first),
	};
}

struct error *time_range_missed(const struct recording *recording)
{
	uint64_t start_ns = recording->window_start_ns, end_ns = start_ns;

	vec_for_each(source, &recording->sources)
		end_ns = MAX(end_ns, source->end_ns);
	return error_new("--time selects nothing that was recorded: the recording lasts %s, from "
			 "%s to %s, and numbers are seconds from its start",
			 format_duration(end_ns - start_ns).text,
			 recording_clock_time(recording, start_ns).text,
			 recording_clock_time(recording, end_ns).text);
}

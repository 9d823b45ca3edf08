#include "analysis/scan/record_filter.h"

#include "analysis/scan/filter.h"
#include "store/reader.h"

/* Tasks that are not threads are in the cgroup of their process. */
static bool has_names(const struct record_filter *selection, const struct catalog *catalog,
		      uint32_t pid, string_id comm)
{
	return filter_has_names(selection->filter, catalog, comm,
				(string_id)map_get(&selection->cgroups, pid));
}

static bool follow_names(struct record_filter *selection, const struct catalog *catalog,
			 const struct record_thread *record)
{
	if (record->task_kind == TASK_THREAD)
		map_remove(&selection->cgroups, record->pid);
	if (record->cgroup)
		map_put(&selection->cgroups, record->pid, record->cgroup);
	return has_names(selection, catalog, record->pid, record->comm);
}

/* A thread counts by any id that it has had. */
static void note_thread(struct record_filter *selection, const struct filter *filter,
			const struct catalog *catalog, const struct record_thread *record)
{
	if (follow_names(selection, catalog, record) &&
	    filter_has_ids(filter, record->pid, record->tid))
		map_put(&selection->threads, record->thread, (uint64_t)record->pid + 1);
}

static struct error *first_pass(struct record_filter *selection, const struct filter *filter,
				struct reader *reader, const struct catalog *catalog)
{
	struct record_info info = { 0 };
	const struct record *record;
	uint64_t end_ns = 0;

	for (;;) {
		TRY(reader_next(reader, &record));
		if (!record)
			break;
		if (record->type == RECORD_INFO)
			info = record->info;
		else if (record->type == RECORD_CHECKPOINT)
			end_ns = record->checkpoint.time_ns;
		else if (record->type == RECORD_THREAD)
			note_thread(selection, filter, catalog, &record->thread);
	}
	map_for_each(entry, &selection->threads)
		map_put(&selection->processes, entry->value - 1, 1);
	selection->range = time_range_resolve(filter, &info, end_ns);
	return NULL;
}

struct error *record_filter_init(struct record_filter *selection, const struct filter *filter,
				 const char *path)
{
	*selection = (struct record_filter){
		.filter = filter,
		.by_thread = filter_names_threads(filter),
		.range = { 0, UINT64_MAX },
		.states = filter->states ?: ~0U,
	};
	if (!selection->by_thread && !filter_has_range(filter))
		return NULL;

	struct catalog *catalog = catalog_create();
	struct reader *reader;
	struct error *error = reader_open(path, catalog, &reader)
				      ?: first_pass(selection, filter, reader, catalog);

	reader_close(reader);
	catalog_destroy(catalog);
	map_deinit(&selection->cgroups);
	return error;
}

void record_filter_deinit(struct record_filter *selection)
{
	map_deinit(&selection->threads);
	map_deinit(&selection->processes);
	map_deinit(&selection->other_names);
	map_deinit(&selection->cgroups);
}

static bool has_thread(const struct record_filter *selection, thread_id thread)
{
	return !selection->by_thread ||
	       (map_get(&selection->threads, thread) && !map_get(&selection->other_names, thread));
}

static bool has_process(const struct record_filter *selection, uint32_t pid)
{
	return !selection->by_thread || map_get(&selection->processes, pid);
}

static bool has_time(const struct record_filter *selection, uint64_t start_ns, uint64_t duration_ns)
{
	return interval_overlap(selection->range, start_ns, duration_ns ?: 1);
}

static bool has_state(const struct record_filter *selection, enum state state)
{
	return selection->states & 1U << state;
}

static bool has_wait(const struct record_filter *selection, uint64_t start_ns, uint64_t blocked_ns,
		     uint64_t runnable_ns)
{
	return (blocked_ns && has_state(selection, STATE_BLOCKED) &&
		has_time(selection, start_ns, blocked_ns)) ||
	       ((runnable_ns || !blocked_ns) && has_state(selection, STATE_RUNNABLE) &&
		has_time(selection, start_ns + blocked_ns, runnable_ns));
}

bool record_filter_selects(struct record_filter *selection, const struct catalog *catalog,
			   const struct record *record)
{
	switch (record->type) {
	case RECORD_THREAD:
		if (follow_names(selection, catalog, &record->thread))
			map_remove(&selection->other_names, record->thread.thread);
		else
			map_put(&selection->other_names, record->thread.thread, 1);
		/* Each of them, since they tell when a name began and ended. */
		return !selection->by_thread || map_get(&selection->threads, record->thread.thread);
	case RECORD_LABEL:
		return has_thread(selection, record->label.thread);
	case RECORD_MAPPING:
		return has_process(selection, record->mapping.pid);
	case RECORD_PROGRESS:
		return has_thread(selection, record->progress.thread) &&
		       has_state(selection, record->progress.state) &&
		       has_time(selection, record->progress.time_ns, 0);
	case RECORD_THREAD_END:
		return has_thread(selection, record->thread_end.thread) &&
		       has_time(selection, record->thread_end.time_ns, 0);
	case RECORD_WAIT:
		return has_thread(selection, record->wait.thread) &&
		       has_wait(selection, record->wait.start_ns, record->wait.blocked_ns,
				record->wait.runnable_ns);
	case RECORD_SHORT_WAIT:
		return has_thread(selection, record->short_wait.thread) &&
		       has_wait(selection, record->short_wait.start_ns,
				record->short_wait.blocked_ns, record->short_wait.runnable_ns);
	case RECORD_SAMPLE:
		return has_thread(selection, record->sample.thread) &&
		       has_state(selection, STATE_ON_CPU) &&
		       has_time(selection, record->sample.time_ns, 0);
	case RECORD_REQUEST:
		return has_process(selection, record->request.group.pid) &&
		       has_time(selection, record->request.start_ns, record->request.duration_ns);
	case RECORD_REQUEST_COUNTS:
		return has_process(selection, record->request_counts.group.pid);
	case RECORD_LATENCIES:
		return has_process(selection, record->latencies.group.pid);
	case RECORD_TASK_WAITS:
		return filter_has_ids(selection->filter, record->task_waits.pid, 0) &&
		       has_names(selection, catalog, record->task_waits.pid,
				 record->task_waits.comm) &&
		       has_state(selection, STATE_BLOCKED) &&
		       has_time(selection, record->task_waits.start_ns,
				record->task_waits.duration_ns);
	case RECORD_SPAN:
	case RECORD_OPEN_SPAN:
		return has_thread(selection, record->span.thread) &&
		       has_time(selection, record->span.start_ns, totals_sum(&record->span.spent));
	case RECORD_PAUSE:
		return (!selection->by_thread ||
			map_get(&selection->processes, record->pause.pid)) &&
		       has_time(selection, record->pause.start_ns, record->pause.duration_ns);
	default:
		return true;
	}
}

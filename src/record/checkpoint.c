#include "record/checkpoint.h"

#include <malloc.h>
#include <sys/param.h>

#include "base/units.h"

enum {
	/* Past this, the catalog is replaced by one with only what is still in use. */
	CATALOG_BYTES_MOST = 4 << 20,
};

/* How far ahead a checkpoint out of turn is set, so that all CPUs hear of it in time. */
static const uint64_t cut_lead_ns = 300 * NS_PER_US;

void checkpoint_set_cut(struct recorder *recorder, uint64_t wanted_ns)
{
	uint64_t cut_ns;

	do {
		cut_ns = MAX(wanted_ns, clock_ns(CLOCK_MONOTONIC) + cut_lead_ns);
		programs_control(recorder->programs)->cut_ns = cut_ns;
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
	} while (clock_ns(CLOCK_MONOTONIC) >= cut_ns);
	request_hooks_set_cut(&recorder->requests.hooks, cut_ns);
	intake_move_cut(&recorder->intake, cut_ns);
}

void checkpoint_sleep_past_cut(const struct recorder *recorder)
{
	/* Time for a switch that began before the cut to be through. */
	sleep_until(recorder->intake.cut_ns + 100 * NS_PER_US);
}

static uint64_t next_multiple_ns(const struct recorder *recorder, uint64_t step_ns,
				 uint64_t after_ns)
{
	if (!step_ns)
		return UINT64_MAX;
	return after_ns + step_ns - (after_ns - recorder->start_ns) % step_ns;
}

static uint64_t next_rotation_ns(const struct recorder *recorder)
{
	return next_multiple_ns(recorder, recorder->options->rotate_ns,
				MAX(recorder->checkpoint_ns, recorder->start_ns));
}

static uint64_t next_checkpoint_ns(const struct recorder *recorder)
{
	uint64_t regular_ns = next_multiple_ns(recorder, recorder->options->checkpoint_ns,
					       clock_ns(CLOCK_MONOTONIC));

	return MIN(MIN(regular_ns, next_rotation_ns(recorder)), recorder_end_ns(recorder));
}

/* A new file has to spell out its stacks again anyway, so then it costs no space. */
static struct error *renew_catalog(struct recorder *recorder, bool ends_file)
{
	struct feed *feed = &recorder->feed;
	struct catalog *old = feed->catalog;
	size_t most_bytes = ends_file ? 0 : CATALOG_BYTES_MOST + 2 * recorder->kept_catalog_bytes;

	if (!feed->consumer.switch_catalog || catalog_memory_bytes(old) < most_bytes)
		return NULL;

	struct migration migration = { old, feed->catalog = catalog_create() };

	intake_migrate(&recorder->intake, &migration);
	thread_table_migrate(&recorder->threads, &migration);
	open_waits_migrate(&recorder->snapshot.open_waits, &migration);
	task_sampler_migrate(&recorder->tasks, &migration);
	goroutine_table_migrate(&recorder->go_tracer.table, &migration);
	resolver_forget(recorder->resolver);
	processes_migrate(&recorder->processes, &migration);
	recorder->kept_catalog_bytes = catalog_memory_bytes(feed->catalog);

	struct error *error = feed->consumer.switch_catalog(feed->consumer.context, feed->catalog);

	catalog_destroy(old);
	malloc_trim(0);
	return error;
}

struct error *checkpoint_write(struct recorder *recorder, bool is_last)
{
	uint64_t cut_ns = recorder->intake.cut_ns;
	struct record record = { .type = RECORD_CHECKPOINT };

	checkpoint_sleep_past_cut(recorder);
	TRY(wait_sampler_pass(&recorder->wait_sampler));
	TRY((is_last ? thread_snapshot_take_last : thread_snapshot_take)(&recorder->snapshot));
	vec_for_each(status, &recorder->snapshot.statuses)
		thread_progress_enter(&recorder->threads, status, cut_ns);
	thread_table_close_missing(&recorder->threads);
	task_sampler_checkpoint(&recorder->tasks, cut_ns);
	goroutine_table_checkpoint(&recorder->go_tracer.table, cut_ns, &recorder->processes.by_pid);
	TRY(request_log_checkpoint(&recorder->requests, cut_ns, is_last));
	if (is_last) {
		spaces_finish(recorder->processes.spaces);
		span_notes_finish(&recorder->span_notes);
	}
	last_stacks_tidy(&recorder->intake.last_stacks);
	titles_tidy(&recorder->intake.titles);
	processes_tidy(&recorder->processes);
	probes_tidy(&recorder->probes, &recorder->processes.by_pid);
	if (cut_ns != recorder->start_ns)
		costs_settle(&recorder->costs, &record.checkpoint);
	record.checkpoint.time_ns = recorder->checkpoint_ns = cut_ns;
	record.checkpoint.unix_ns = unix_ns_of(cut_ns);
	feed_put(&recorder->feed, &record);
	return TAKE(recorder->feed.error);
}

struct error *checkpoint_and_go_on(struct recorder *recorder)
{
	bool is_last = recorder->intake.cut_ns >= recorder_end_ns(recorder);
	bool ends_file = recorder->intake.cut_ns >= next_rotation_ns(recorder);

	TRY(checkpoint_write(recorder, is_last));
	if (is_last)
		return NULL;
	TRY(renew_catalog(recorder, ends_file));
	checkpoint_set_cut(recorder, next_checkpoint_ns(recorder));
	return NULL;
}

struct error *checkpoint_cut_now(struct recorder *recorder)
{
	if (recorder->checkpoint_ns < recorder_end_ns(recorder) &&
	    recorder->intake.cut_ns < clock_ns(CLOCK_MONOTONIC) + 10 * cut_lead_ns)
		TRY(checkpoint_and_go_on(recorder));
	if (recorder->checkpoint_ns < recorder_end_ns(recorder))
		checkpoint_set_cut(recorder, 0);
	return NULL;
}

struct error *checkpoint_now(struct recorder *recorder)
{
	TRY(checkpoint_cut_now(recorder));
	return recorder->checkpoint_ns < recorder_end_ns(recorder) ? checkpoint_and_go_on(recorder)
								   : NULL;
}

#include "record/threads/thread_progress.h"

#include <sys/param.h>

static struct record_progress progress_of(const struct thread_status *status, uint64_t cut_ns)
{
	const struct raw_account *account = &status->account;
	struct record_progress progress = { .thread = status->header.task.serial,
					    .time_ns = account->since_ns,
					    .totals = totals_of(account->totals_ns),
					    .state = account->state,
					    .cpu = status->header.cpu };

	if (account->state == RAW_ON_CPU) {
		progress.totals.ns[STATE_ON_CPU] += cut_ns - account->since_ns;
		progress.time_ns = cut_ns;
		return progress;
	}
	progress.cause = status->cause;
	if (account->state == RAW_RUNNABLE) {
		progress.runnable_from_ns = account->since_ns;
	} else if (account->woken_ns >= account->since_ns && account->woken_ns < cut_ns) {
		progress.state = STATE_RUNNABLE;
		progress.runnable_from_ns = account->woken_ns;
	} else {
		progress.lock_owner = status->lock_owner;
	}
	return progress;
}

static bool is_mostly_blocked(const struct record_progress *progress, uint64_t cut_ns)
{
	return progress->state == STATE_BLOCKED ||
	       progress->runnable_from_ns - progress->time_ns > cut_ns - progress->runnable_from_ns;
}

static struct totals totals_at(const struct record_progress *progress, uint64_t cut_ns)
{
	uint64_t woken_ns = progress->state == STATE_RUNNABLE ? progress->runnable_from_ns : cut_ns;
	struct totals totals = progress->totals;

	totals.ns[STATE_BLOCKED] += woken_ns - progress->time_ns;
	totals.ns[STATE_RUNNABLE] += cut_ns - woken_ns;
	return totals;
}

static void enter_open_call(struct thread_table *table, struct thread_entry *entry,
			    const struct raw_call *call, struct totals now)
{
	struct totals at_start = totals_of(call->totals_ns);
	struct record record = { .type = RECORD_OPEN_SPAN };

	/* It was read while the next call was being noted, or is from an earlier stay. */
	if (entry->identity.entered_ns + totals_sum(&at_start) != call->start_ns)
		return;
	span_notes_call(table->span_notes, call->function);
	record.span.thread = entry->identity.serial;
	record.span.name = feed_string(table->feed, table->span_notes->names[call->function]);
	record.span.start_ns = call->start_ns;
	for (int state = 0; state < STATE_COUNT; state++)
		record.span.spent.ns[state] =
			MAX(now.ns[state], at_start.ns[state]) - at_start.ns[state];
	feed_put(table->feed, &record);
	thread_table_consider_span(table, entry, &record.span);
}

void thread_progress_enter(struct thread_table *table, const struct thread_status *status,
			   uint64_t cut_ns)
{
	struct thread_entry *entry = thread_table_entry_of(table, &status->header);
	struct record record = { .type = RECORD_PROGRESS, .progress = progress_of(status, cut_ns) };
	struct record_progress *progress = &record.progress;

	if (!entry)
		return;
	entry->missed_checkpoints = 0;
	if (status->runtime_lock_holder)
		progress->lock_owner =
			thread_table_find_pthread(table, entry, status->runtime_lock_holder);
	if (status->label_is_fresh || !entry->label)
		thread_table_put_label(table, entry, status->label);
	if (progress->state != STATE_ON_CPU)
		thread_entry_set_queue_reason(&progress->cause, entry, status->account.flags);
	if (progress->cause.reason == REASON_FILE_LOCK) {
		progress->cause.holder = status->file_lock_holder;
		progress->lock_owner =
			thread_table_file_lock_owner(table, status->file_lock_holder);
	}

	uint32_t holder_pid = catalog_object(table->feed->catalog, progress->cause.holder)->pid;

	if (cut_ns == table->start_ns)
		entry->tallied = status->account;
	if (status->open_call.start_ns && status->open_call.start_ns < cut_ns)
		enter_open_call(table, entry, &status->open_call, totals_at(progress, cut_ns));
	if (progress->state != STATE_ON_CPU)
		thread_table_consider_wait(
			table, entry,
			(struct trigger_candidate){ .start_ns = progress->time_ns,
						    .duration_ns = cut_ns - progress->time_ns,
						    .cause = &progress->cause,
						    .is_blocked =
							    is_mostly_blocked(progress, cut_ns) });

	progress->time_ns = MAX(progress->time_ns, entry->anchor.time_ns);
	if (progress->time_ns == entry->reported_ns && progress->state == entry->reported_state &&
	    progress->lock_owner == entry->reported_owner &&
	    holder_pid == entry->reported_holder_pid && !status->cause_is_amended)
		return;
	if (progress->state == STATE_RUNNABLE)
		progress->runnable_from_ns = MAX(progress->runnable_from_ns, progress->time_ns);
	anchor_advance(&entry->anchor, progress->time_ns, &progress->totals);
	progress->totals = entry->anchor.totals;
	progress->tally = thread_entry_take_tally(entry, &status->account);
	entry->reported_ns = progress->time_ns;
	entry->reported_state = progress->state;
	entry->reported_stack = progress->cause.stack;
	entry->reported_owner = progress->lock_owner;
	entry->reported_holder_pid = holder_pid;
	feed_put(table->feed, &record);
}

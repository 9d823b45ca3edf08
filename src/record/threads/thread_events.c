#include "record/threads/thread_events.h"

#include <sys/param.h>

static struct waker waker_of(const struct thread_entry *entry, const struct decoded_event *event)
{
	if (event->wait.raw.flags & RAW_WOKEN_BY_TIMER)
		return (struct waker){ .kind = WAKER_TIMER };
	if (entry->woken_ns == event->header.time_ns - event->wait.raw.runnable_ns)
		return entry->waker;
	return (struct waker){ 0 };
}

static struct task holder_of(struct thread_table *table, const struct decoded_event *event)
{
	const struct raw_wait *raw = &event->wait.raw;

	if (!raw->holder_comm[0])
		return (struct task){ 0 };
	return (struct task){ .thread = raw->holder_serial,
			      .pid = raw->holder_pid,
			      .tid = raw->holder_tid,
			      .comm = feed_comm(table->feed, raw->holder_comm),
			      .label = event->wait.cpu_holder_label };
}

static bool has_unknown_managed_frame(const struct catalog *catalog, stack_id stack)
{
	for (; stack; stack = catalog_stack(catalog, stack).caller) {
		const struct frame *frame =
			catalog_frame(catalog, catalog_stack(catalog, stack).frame);

		if (frame->kind == FRAME_MANAGED && frame->unnamed)
			return true;
	}
	return false;
}

/* A runtime that shuts down frees the frames of the threads that still wait. A checkpoint may have
 * read them before that. */
static void keep_better_stack(const struct catalog *catalog, const struct thread_entry *entry,
			      struct record_wait *wait)
{
	if (entry->reported_stack && entry->reported_ns == wait->start_ns &&
	    has_unknown_managed_frame(catalog, wait->cause.stack) &&
	    !has_unknown_managed_frame(catalog, entry->reported_stack))
		wait->cause.stack = entry->reported_stack;
}

static void enter_wait(struct thread_table *table, struct thread_entry *entry,
		       const struct decoded_event *event)
{
	const struct raw_wait *raw = &event->wait.raw;
	uint64_t end_ns = event->header.time_ns, woken_ns = end_ns - raw->runnable_ns;
	uint64_t start_ns = MAX(decoded_event_wait_start_ns(event), entry->anchor.time_ns);
	struct totals at_start = totals_of(raw->totals_ns);
	struct record record;

	if (start_ns > end_ns) {
		table->feed->lost[LOSS_INCONSISTENT]++;
		return;
	}
	at_start.ns[STATE_BLOCKED] -= raw->blocked_ns;
	at_start.ns[STATE_RUNNABLE] -= raw->runnable_ns;
	anchor_advance(&entry->anchor, start_ns, &at_start);
	record.type = RECORD_WAIT;
	record.wait = (struct record_wait){
		.thread = entry->identity.serial,
		.cpu = event->header.cpu,
		.start_ns = start_ns,
		.blocked_ns = MAX(woken_ns, start_ns) - start_ns,
		.runnable_ns = end_ns - MAX(woken_ns, start_ns),
		.totals = entry->anchor.totals,
		.cause = event->wait.cause,
		.cpu_holder = thread_table_name_task(table, holder_of(table, event)),
		.waker = waker_of(entry, event),
		.lock_owner = thread_table_file_lock_owner(table, event->wait.cause.holder)
	};
	if (raw->runtime_lock.holder)
		record.wait.lock_owner =
			thread_table_find_pthread(table, entry, raw->runtime_lock.holder);
	keep_better_stack(table->feed->catalog, entry, &record.wait);
	thread_entry_set_queue_reason(&record.wait.cause, entry, raw->flags);
	thread_table_put_label(table, entry, event->label);
	feed_put(table->feed, &record);
	entry->anchor.time_ns = end_ns;
	entry->anchor.totals.ns[STATE_BLOCKED] += record.wait.blocked_ns;
	entry->anchor.totals.ns[STATE_RUNNABLE] += record.wait.runnable_ns;
	thread_table_consider_wait(
		table, entry,
		(struct trigger_candidate){ .start_ns = start_ns,
					    .duration_ns = end_ns - start_ns,
					    .cause = &record.wait.cause,
					    .is_blocked = raw->blocked_ns > raw->runnable_ns,
					    .is_over = true,
					    .timed_out = record.wait.waker.kind == WAKER_TIMER });
}

static void enter_short_wait(struct thread_table *table, struct thread_entry *entry,
			     const struct decoded_event *event)
{
	const struct raw_wait *raw = &event->wait.raw;
	struct record record;

	record.type = RECORD_SHORT_WAIT;
	record.short_wait =
		(struct record_short_wait){ .thread = event->header.task.serial,
					    .cpu = event->header.cpu,
					    .start_ns = decoded_event_wait_start_ns(event),
					    .blocked_ns = raw->blocked_ns,
					    .runnable_ns = raw->runnable_ns,
					    .weight_ns = raw->weight_ns,
					    .unfinished = event->is_from_pass,
					    .cause = event->wait.cause,
					    .waker = waker_of(entry, event) };
	thread_entry_set_queue_reason(&record.short_wait.cause, entry, raw->flags);
	thread_table_put_label(table, entry, event->label);
	feed_put(table->feed, &record);
	/* Without a start it cannot fire, but it shows where a busy thread waits for work. */
	thread_table_consider_wait(table, entry,
				   (struct trigger_candidate){ .duration_ns = raw->weight_ns,
							       .cause = &record.short_wait.cause,
							       .is_blocked = raw->blocked_ns,
							       .is_over = true });
}

static void take_increases(struct thread_table *table, struct thread_entry *entry,
			   const struct group_values *now, struct record_sample *sample)
{
	uint64_t increases[RAW_COUNTER_VALUES] = { 0 };

	for (size_t i = 0; i < 2 + table->counter_count; i++)
		increases[i] = MAX((int64_t)(now->values[i] - entry->group.values[i]), 0);
	entry->group = *now;
	sample->enabled_ns = increases[0];
	sample->running_ns = MIN(increases[1], increases[0]);
	for (size_t i = 0; i < table->counter_count && sample->running_ns; i++)
		sample->counters[i] = (unsigned __int128)increases[2 + i] * sample->enabled_ns /
				      sample->running_ns;
}

static void enter_sample(struct thread_table *table, struct thread_entry *entry,
			 const struct decoded_event *event)
{
	struct record record;

	record.type = RECORD_SAMPLE;
	record.sample = (struct record_sample){ .thread = entry->identity.serial,
						.cpu = event->header.cpu,
						.time_ns = event->header.time_ns,
						.weight = event->sample.period,
						.burst_part = event->sample.burst_part,
						.stack = event->sample.stack };
	if (event->sample.has_group)
		take_increases(table, entry, &event->sample.group, &record.sample);
	else if (table->counter_count == 1)
		record.sample.counters[0] = event->sample.period;
	thread_table_put_label(table, entry, event->label);
	feed_put(table->feed, &record);
}

static void enter_span(struct thread_table *table, struct thread_entry *entry,
		       const struct raw_span *raw)
{
	struct record record = { .type = RECORD_SPAN };

	if (raw->unreturned) {
		span_notes_no_return(table->span_notes, raw->unreturned);
		return;
	}
	if (raw->is_missed) {
		span_notes_overlap(table->span_notes, raw->function);
		return;
	}
	span_notes_call(table->span_notes, raw->function);
	record.span.thread = entry->identity.serial;
	record.span.name = feed_string(table->feed, table->span_notes->names[raw->function]);
	record.span.depth = raw->depth;
	record.span.spent = totals_of(raw->spent_ns);
	record.span.start_ns = raw->header.time_ns - totals_sum(&record.span.spent);
	feed_put(table->feed, &record);
	thread_table_consider_span(table, entry, &record.span);
}

static void enter_wake(struct thread_table *table, const struct decoded_event *event)
{
	struct thread_entry *woken = map_get_pointer(&table->by_serial, event->wake.woken_serial);

	if (event->wake.waker.task.thread)
		thread_table_entry_of(table, &event->header);
	if (woken) {
		woken->woken_ns = event->header.time_ns;
		woken->waker = event->wake.waker;
		woken->waker.task = thread_table_name_task(table, woken->waker.task);
	}
}

static void enter_own(struct thread_table *table, struct thread_entry *entry,
		      const struct decoded_event *event)
{
	switch (event->header.kind) {
	case RAW_WAIT:
		enter_wait(table, entry, event);
		break;
	case RAW_SHORT_WAIT:
		enter_short_wait(table, entry, event);
		break;
	case RAW_SAMPLE:
		enter_sample(table, entry, event);
		break;
	case RAW_SPAN:
		enter_span(table, entry, &event->span);
		break;
	case RAW_CGROUP:
		entry->cgroup = event->cgroup;
		break;
	case RAW_EXIT:
		span_notes_no_return(table->span_notes, event->exit->unreturned);
		if (event->exit->leaves_others)
			span_notes_leader_exit(table->span_notes);
		thread_table_end(table, entry, &event->exit->last, event->exit->died);
		break;
	case DECODED_EVENT_RENAME:
		thread_table_rename(table, entry, &event->header);
		break;
	default: /* thread_table_entry_of() has dealt with births and execs */
		break;
	}
}

static struct thread_entry *entry_of_status(struct thread_table *table, struct raw_header header)
{
	header.kind = RAW_STATUS;
	return thread_table_entry_of(table, &header);
}

void thread_events_enter(struct thread_table *table, struct decoded_event *event)
{
	const struct raw_header *header = &event->header;
	struct thread_entry *entry = NULL;

	if (table->start_ns && header->time_ns >= table->start_ns) {
		if (header->kind == RAW_WAKE)
			enter_wake(table, event);
		else if (header->kind == DECODED_EVENT_RENAME)
			entry = map_get_pointer(&table->by_tid, header->task.tid);
		else if (event->is_from_pass)
			entry = entry_of_status(table, *header);
		else
			entry = thread_table_entry_of(table, header);
	}
	if (entry)
		enter_own(table, entry, event);
	if (header->kind == RAW_EXIT)
		free(event->exit);
}

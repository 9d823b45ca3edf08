#include "record/threads/thread_table.h"

#include <sys/param.h>

_Static_assert((int)RAW_ON_CPU == STATE_ON_CPU && (int)RAW_RUNNABLE == STATE_RUNNABLE &&
		       (int)RAW_BLOCKED == STATE_BLOCKED &&
		       (int)RAW_HISTOGRAM_BUCKETS == HISTOGRAM_BUCKETS &&
		       (int)RAW_BURST_PARTS == BURST_PARTS && (int)RAW_COUNTERS_MAX == COUNTERS_MAX,
	       "the kernel side counts as the recording does");

struct entry {
	struct raw_identity identity;
	bool kernel_thread;
	uint64_t thread_pointer;
	struct thread_name name;
	struct anchor anchor;
	/* The latest wake-up, until its wait arrives. */
	uint64_t woken_ns;
	struct waker waker;
	string_id label;
	object_id cgroup; /* that last throttled it */
	/* What the last PROGRESS said, and the counts that it reached. */
	uint64_t reported_ns;
	uint8_t reported_state;
	stack_id reported_stack;
	thread_id reported_owner;
	uint32_t reported_holder_pid;
	struct raw_account tallied;
	struct group_values group;
	struct trigger_thread trigger;
	uint32_t missed_checkpoints;
};

void thread_table_init(struct thread_table *table, struct processes *processes,
		       struct trigger *trigger, struct span_notes *span_notes, size_t counter_count)
{
	*table = (struct thread_table){ .feed = processes->feed,
					.names.processes = processes,
					.trigger = trigger,
					.span_notes = span_notes,
					.counter_count = counter_count };
}

static void destroy_entry(struct entry *entry)
{
	free(entry->name.text);
	free(entry);
}

void thread_table_deinit(struct thread_table *table)
{
	map_for_each(slot, &table->by_serial)
		destroy_entry(slot->pointer);
	map_deinit(&table->by_serial);
	map_deinit(&table->by_tid);
	map_deinit(&table->by_thread_pointer);
	thread_names_deinit(&table->names);
}

static struct totals totals_of(const __u64 *ns)
{
	return (struct totals){ { ns[0], ns[1], ns[2] } };
}

static string_id name_of(struct thread_table *table, const struct entry *entry)
{
	return feed_string(table->feed, entry->name.text)
		       ?: feed_comm(table->feed, entry->identity.comm);
}

/* With the name that its runtime has for it. */
static struct task named(struct thread_table *table, struct task task)
{
	const struct entry *entry = map_get_pointer(&table->by_serial, task.thread);

	if (entry && entry->name.text)
		task.comm = name_of(table, entry);
	return task;
}

static uint64_t pointer_key(uint32_t pid, uint64_t thread_pointer)
{
	return hash_mix(hash_mix(0, pid), thread_pointer / RAW_THREAD_POINTER_REACH);
}

/* 0 takes the thread out of the index. */
static void set_thread_pointer(struct thread_table *table, struct entry *entry, uint64_t pointer)
{
	if (pointer == entry->thread_pointer)
		return;

	uint64_t former = pointer_key(entry->identity.pid, entry->thread_pointer);

	if (map_get_pointer(&table->by_thread_pointer, former) == entry)
		map_remove(&table->by_thread_pointer, former);
	entry->thread_pointer = pointer;
	if (pointer)
		map_put_pointer(&table->by_thread_pointer,
				pointer_key(entry->identity.pid, pointer), entry);
}

/* The other thread of the waiter's process whose pthread_self() that is, or 0. */
static thread_id thread_with_pthread(const struct thread_table *table, const struct entry *waiter,
				     uint64_t pthread)
{
	for (uint64_t block = 0; pthread && block < 2; block++) {
		const struct entry *entry =
			map_get_pointer(&table->by_thread_pointer,
					pointer_key(waiter->identity.pid,
						    pthread + block * RAW_THREAD_POINTER_REACH));

		if (entry && entry != waiter &&
		    entry->thread_pointer - pthread < RAW_THREAD_POINTER_REACH)
			return entry->identity.serial;
	}
	return 0;
}

static void put_thread(struct thread_table *table, const struct entry *entry,
		       enum thread_change change, uint64_t time_ns)
{
	const struct raw_identity *identity = &entry->identity;
	struct record record = { .type = RECORD_THREAD };

	record.thread = (struct record_thread){ .thread = identity->serial,
						.parent = identity->parent_serial,
						.time_ns = time_ns,
						.totals = entry->anchor.totals,
						.pid = identity->pid,
						.tid = identity->tid,
						.inner_pid = identity->inner_pid,
						.inner_tid = identity->inner_tid,
						.comm = name_of(table, entry),
						.change = change,
						.kernel_thread = entry->kernel_thread };
	feed_put(table->feed, &record);
}

static void put_label(struct thread_table *table, struct entry *entry, string_id label)
{
	if (entry->label == label)
		return;
	entry->label = label;
	feed_put(table->feed, &(struct record){ .type = RECORD_LABEL,
						.label = { entry->identity.serial, label } });
}

static struct tally take_tally(struct entry *entry, const struct raw_account *account)
{
	struct tally tally = { .switches = account->switches - entry->tallied.switches };

	for (int state = 0; state < STATE_COUNT; state++)
		tally.lost_weight[state] =
			account->lost_weight[state] - entry->tallied.lost_weight[state];
	for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		tally.histogram[bucket] =
			account->histogram[bucket] - entry->tallied.histogram[bucket];
	for (int part = 0; part < BURST_PARTS; part++)
		tally.burst_ns[part] = account->burst_ns[part] - entry->tallied.burst_ns[part];
	entry->tallied = *account;
	return tally;
}

static void forget_tid(struct thread_table *table, const struct entry *entry)
{
	if (map_get_pointer(&table->by_tid, entry->identity.tid) == entry)
		map_remove(&table->by_tid, entry->identity.tid);
}

/* Without a last account, the thread ends where it was last known. */
static void end_thread(struct thread_table *table, struct entry *entry,
		       const struct raw_account *last, bool exited)
{
	struct record record = { .type = RECORD_THREAD_END };

	if (last) {
		struct totals totals = totals_of(last->totals_ns);

		anchor_advance(&entry->anchor, MAX(last->since_ns, entry->anchor.time_ns), &totals);
		record.thread_end.tally = take_tally(entry, last);
	}
	record.thread_end.thread = entry->identity.serial;
	record.thread_end.time_ns = entry->anchor.time_ns;
	record.thread_end.totals = entry->anchor.totals;
	record.thread_end.exited = exited;
	feed_put(table->feed, &record);
	trigger_end_thread(table->trigger, &entry->trigger, entry->identity.tid,
			   entry->identity.comm);
	forget_tid(table, entry);
	set_thread_pointer(table, entry, 0);
	map_remove(&table->by_serial, entry->identity.serial);
	destroy_entry(entry);
}

/* Returns whether it has a new name. */
static bool ask_runtime(struct thread_table *table, struct entry *entry,
			const struct raw_header *header)
{
	const struct entry *leader = map_get_pointer(&table->by_tid, entry->identity.pid);

	set_thread_pointer(table, entry, header->thread_pointer);
	return thread_names_update(&table->names, &entry->name, header,
				   leader ? leader->identity.comm : NULL);
}

static struct entry *begin_thread(struct thread_table *table, const struct raw_header *header)
{
	struct entry *entry = xcalloc(1, sizeof(*entry));

	entry->identity = header->task;
	entry->kernel_thread = header->kernel_thread;
	entry->anchor.time_ns = header->task.entered_ns;
	map_put_pointer(&table->by_serial, header->task.serial, entry);
	map_put_pointer(&table->by_tid, header->task.tid, entry);
	table->thread_count++;
	entry->name.has_inherited_comm = header->kind == RAW_BIRTH;
	ask_runtime(table, entry, header);
	put_thread(table, entry, header->task.parent_serial ? THREAD_FORKED : THREAD_FOUND,
		   header->task.entered_ns);

	const struct entry *parent = map_get_pointer(&table->by_serial, header->task.parent_serial);

	if (parent && parent->identity.pid == header->task.pid)
		put_label(table, entry, parent->label);
	return entry;
}

static void rename_thread(struct thread_table *table, struct entry *entry,
			  const struct raw_header *header)
{
	if (!strncmp(entry->identity.comm, header->task.comm, sizeof(header->task.comm)))
		return;
	memcpy(entry->identity.comm, header->task.comm, sizeof(header->task.comm));
	thread_name_renamed(&entry->name, entry->identity.comm);
	put_thread(table, entry, THREAD_RENAMED, header->time_ns);
}

/* Every header says who its thread is, so a lost birth, exec or rename is made up for by the next
 * record. Returns NULL for a record from before the thread's present stay in the target. */
static struct entry *entry_of(struct thread_table *table, const struct raw_header *header)
{
	const struct raw_identity *task = &header->task;
	struct entry *entry = map_get_pointer(&table->by_serial, task->serial);

	if (entry && entry->identity.entered_ns > task->entered_ns)
		return NULL;
	if (entry && entry->identity.entered_ns < task->entered_ns) {
		end_thread(table, entry, NULL, false);
		entry = NULL;
	}
	if (!entry)
		return begin_thread(table, header);
	/* A status is read after its instant, so the exec's own record may be on its way. */
	if (header->kind != RAW_STATUS && entry->identity.space != task->space) {
		free(TAKE(entry->name.text));
		forget_tid(table, entry);
		entry->identity = *task;
		map_put_pointer(&table->by_tid, task->tid, entry);
		put_thread(table, entry, THREAD_EXECED, header->time_ns);
		put_label(table, entry, 0);
	}
	if (header->kind != RAW_STATUS)
		rename_thread(table, entry, header);
	if (ask_runtime(table, entry, header))
		put_thread(table, entry, THREAD_RENAMED, header->time_ns);
	return entry;
}

static enum reason queue_reason_of(unsigned flags)
{
	if (flags & RAW_THROTTLED)
		return REASON_THROTTLED;
	return flags & RAW_PREEMPTED ? REASON_PREEMPTED : REASON_RUN_QUEUE;
}

static void set_queue_reason(struct cause *cause, const struct entry *entry, unsigned flags)
{
	cause->queue_reason = queue_reason_of(flags);
	cause->cgroup = flags & RAW_THROTTLED ? entry->cgroup : 0;
}

/* 0 unless a recorded thread holds the file lock. */
static thread_id file_lock_owner(const struct thread_table *table, object_id holder)
{
	const struct object *process = catalog_object(table->feed->catalog, holder);
	const struct entry *owner =
		process->tid ? map_get_pointer(&table->by_tid, process->tid) : NULL;

	return owner && owner->identity.pid == process->pid ? owner->identity.serial : 0;
}

static struct waker waker_of(const struct entry *entry, const struct decoded_event *event)
{
	if (event->wait.raw.flags & RAW_WOKEN_BY_TIMER)
		return (struct waker){ .kind = WAKER_TIMER };
	if (entry->woken_ns == event->header.time_ns - event->wait.raw.runnable_ns)
		return entry->waker;
	return (struct waker){ 0 };
}

static void consider_trigger(struct thread_table *table, struct entry *entry,
			     struct trigger_candidate candidate)
{
	if (!table->trigger->options->after_ns)
		return;

	struct entry *leader = map_get_pointer(&table->by_tid, entry->identity.pid);

	if (leader && leader != entry)
		leader->trigger.leads_others = true;
	candidate.is_main = leader == entry;
	candidate.tid = entry->identity.tid;
	candidate.comm = entry->identity.comm;
	trigger_consider(table->trigger, &entry->trigger, table->feed->catalog, &candidate);
}

static void consider_span(struct thread_table *table, struct entry *entry,
			  const struct record_span *span)
{
	consider_trigger(table, entry,
			 (struct trigger_candidate){ .start_ns = span->start_ns,
						     .duration_ns = totals_sum(&span->spent) });
}

static struct task holder_of(struct thread_table *table, const struct decoded_event *event)
{
	const struct raw_wait *raw = &event->wait.raw;

	if (!raw->holder_comm[0])
		return (struct task){ 0 };
	return (struct task){ raw->holder_serial, raw->holder_pid, raw->holder_tid,
			      feed_comm(table->feed, raw->holder_comm),
			      event->wait.cpu_holder_label };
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
static void keep_better_stack(const struct catalog *catalog, const struct entry *entry,
			      struct record_wait *wait)
{
	if (entry->reported_stack && entry->reported_ns == wait->start_ns &&
	    has_unknown_managed_frame(catalog, wait->cause.stack) &&
	    !has_unknown_managed_frame(catalog, entry->reported_stack))
		wait->cause.stack = entry->reported_stack;
}

static void enter_wait(struct thread_table *table, struct entry *entry,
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
	record.wait = (struct record_wait){ .thread = entry->identity.serial,
					    .cpu = event->header.cpu,
					    .start_ns = start_ns,
					    .blocked_ns = MAX(woken_ns, start_ns) - start_ns,
					    .runnable_ns = end_ns - MAX(woken_ns, start_ns),
					    .totals = entry->anchor.totals,
					    .cause = event->wait.cause,
					    .cpu_holder = named(table, holder_of(table, event)),
					    .waker = waker_of(entry, event),
					    .lock_owner = file_lock_owner(
						    table, event->wait.cause.holder) };
	if (raw->runtime_lock.holder)
		record.wait.lock_owner =
			thread_with_pthread(table, entry, raw->runtime_lock.holder);
	keep_better_stack(table->feed->catalog, entry, &record.wait);
	set_queue_reason(&record.wait.cause, entry, raw->flags);
	put_label(table, entry, event->label);
	feed_put(table->feed, &record);
	entry->anchor.time_ns = end_ns;
	entry->anchor.totals.ns[STATE_BLOCKED] += record.wait.blocked_ns;
	entry->anchor.totals.ns[STATE_RUNNABLE] += record.wait.runnable_ns;
	consider_trigger(
		table, entry,
		(struct trigger_candidate){ .start_ns = start_ns,
					    .duration_ns = end_ns - start_ns,
					    .cause = &record.wait.cause,
					    .is_blocked = raw->blocked_ns > raw->runnable_ns,
					    .is_over = true,
					    .timed_out = record.wait.waker.kind == WAKER_TIMER });
}

static void enter_short_wait(struct thread_table *table, struct entry *entry,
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
					    .cause = event->wait.cause,
					    .waker = waker_of(entry, event) };
	set_queue_reason(&record.short_wait.cause, entry, raw->flags);
	put_label(table, entry, event->label);
	feed_put(table->feed, &record);
	/* Without a start it cannot fire, but it shows where a busy thread waits for work. */
	consider_trigger(table, entry,
			 (struct trigger_candidate){ .duration_ns = raw->weight_ns,
						     .cause = &record.short_wait.cause,
						     .is_blocked = raw->blocked_ns,
						     .is_over = true });
}

static void take_increases(struct thread_table *table, struct entry *entry,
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

static void enter_sample(struct thread_table *table, struct entry *entry,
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
	put_label(table, entry, event->label);
	feed_put(table->feed, &record);
}

static void enter_span(struct thread_table *table, struct entry *entry, const struct raw_span *raw)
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
	consider_span(table, entry, &record.span);
}

static void enter_wake(struct thread_table *table, const struct decoded_event *event)
{
	struct entry *woken = map_get_pointer(&table->by_serial, event->wake.woken_serial);

	if (event->wake.waker.task.thread)
		entry_of(table, &event->header);
	if (woken) {
		woken->woken_ns = event->header.time_ns;
		woken->waker = event->wake.waker;
		woken->waker.task = named(table, woken->waker.task);
	}
}

static void enter_own(struct thread_table *table, struct entry *entry,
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
		end_thread(table, entry, &event->exit->last, event->exit->died);
		break;
	case DECODED_EVENT_RENAME:
		rename_thread(table, entry, &event->header);
		break;
	default: /* entry_of() has dealt with births and execs */
		break;
	}
}

void thread_table_enter(struct thread_table *table, struct decoded_event *event)
{
	const struct raw_header *header = &event->header;
	struct entry *entry = NULL;

	if (table->start_ns && header->time_ns >= table->start_ns) {
		if (header->kind == RAW_WAKE)
			enter_wake(table, event);
		else if (header->kind == DECODED_EVENT_RENAME)
			entry = map_get_pointer(&table->by_tid, header->task.tid);
		else
			entry = entry_of(table, header);
	}
	if (entry)
		enter_own(table, entry, event);
	if (header->kind == RAW_EXIT)
		free(event->exit);
}

bool thread_table_has(const struct thread_table *table, uint32_t serial)
{
	return map_get(&table->by_serial, serial);
}

void thread_table_consider(struct thread_table *table, uint32_t serial, uint32_t pid,
			   struct trigger_work work)
{
	const struct entry *entry =
		map_get_pointer(&table->by_serial, serial) ?: map_get_pointer(&table->by_tid, pid);
	char comm[sizeof(entry->identity.comm)] = "";

	if (!table->trigger->options->after_ns)
		return;
	if (entry)
		memcpy(comm, entry->identity.comm, sizeof(comm) - 1);
	trigger_consider_work(table->trigger, table->feed->catalog, &work, comm);
}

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

static void enter_open_call(struct thread_table *table, struct entry *entry,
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
	consider_span(table, entry, &record.span);
}

void thread_table_enter_status(struct thread_table *table, const struct thread_status *status,
			       uint64_t cut_ns)
{
	struct entry *entry = entry_of(table, &status->header);
	struct record record = { .type = RECORD_PROGRESS, .progress = progress_of(status, cut_ns) };
	struct record_progress *progress = &record.progress;

	if (!entry)
		return;
	entry->missed_checkpoints = 0;
	if (status->runtime_lock_holder)
		progress->lock_owner =
			thread_with_pthread(table, entry, status->runtime_lock_holder);
	if (status->label_is_fresh || !entry->label)
		put_label(table, entry, status->label);
	if (progress->state != STATE_ON_CPU)
		set_queue_reason(&progress->cause, entry, status->account.flags);
	if (progress->cause.reason == REASON_FILE_LOCK) {
		progress->cause.holder = status->file_lock_holder;
		progress->lock_owner = file_lock_owner(table, status->file_lock_holder);
	}

	uint32_t holder_pid = catalog_object(table->feed->catalog, progress->cause.holder)->pid;

	if (cut_ns == table->start_ns)
		entry->tallied = status->account;
	if (status->open_call.start_ns && status->open_call.start_ns < cut_ns)
		enter_open_call(table, entry, &status->open_call, totals_at(progress, cut_ns));
	if (progress->state != STATE_ON_CPU)
		consider_trigger(table, entry,
				 (struct trigger_candidate){
					 .start_ns = progress->time_ns,
					 .duration_ns = cut_ns - progress->time_ns,
					 .cause = &progress->cause,
					 .is_blocked = is_mostly_blocked(progress, cut_ns) });

	progress->time_ns = MAX(progress->time_ns, entry->anchor.time_ns);
	if (progress->time_ns == entry->reported_ns && progress->state == entry->reported_state &&
	    progress->lock_owner == entry->reported_owner &&
	    holder_pid == entry->reported_holder_pid && !status->cause_is_amended)
		return;
	if (progress->state == STATE_RUNNABLE)
		progress->runnable_from_ns = MAX(progress->runnable_from_ns, progress->time_ns);
	anchor_advance(&entry->anchor, progress->time_ns, &progress->totals);
	progress->totals = entry->anchor.totals;
	progress->tally = take_tally(entry, &status->account);
	entry->reported_ns = progress->time_ns;
	entry->reported_state = progress->state;
	entry->reported_stack = progress->cause.stack;
	entry->reported_owner = progress->lock_owner;
	entry->reported_holder_pid = holder_pid;
	feed_put(table->feed, &record);
}

void thread_table_close_missing(struct thread_table *table)
{
	/* The iterator misses a thread for the moment between losing its id and its last switch. */
	enum {
		MISSED_MOST = 3
	};

	map_sweep(sweep, &table->by_serial) {
		struct entry *entry = sweep.entry.pointer;

		if (entry->missed_checkpoints++ >= MISSED_MOST)
			end_thread(table, entry, NULL, true);
	}
}

void thread_table_migrate(struct thread_table *table, const struct migration *migration)
{
	map_for_each(slot, &table->by_serial) {
		struct entry *entry = slot->pointer;

		migrate_waker(migration, &entry->waker);
		migrate_stack(migration, &entry->reported_stack);
		migrate_string(migration, &entry->label);
		migrate_object(migration, &entry->cgroup);
	}
}

#include "record/threads/thread_table.h"

#include <sys/param.h>

#include "record/target/cgroup.h"

_Static_assert((int)RAW_ON_CPU == STATE_ON_CPU && (int)RAW_RUNNABLE == STATE_RUNNABLE &&
		       (int)RAW_BLOCKED == STATE_BLOCKED &&
		       (int)RAW_HISTOGRAM_BUCKETS == HISTOGRAM_BUCKETS &&
		       (int)RAW_BURST_PARTS == BURST_PARTS && (int)RAW_COUNTERS_MAX == COUNTERS_MAX,
	       "the kernel side counts as the recording does");

void thread_table_init(struct thread_table *table, struct processes *processes,
		       struct trigger *trigger, struct span_notes *span_notes, size_t counter_count)
{
	*table = (struct thread_table){ .feed = processes->feed,
					.names.processes = processes,
					.trigger = trigger,
					.span_notes = span_notes,
					.counter_count = counter_count };
}

static void destroy_entry(struct thread_entry *entry)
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
	map_deinit(&table->cgroup_paths);
	thread_names_deinit(&table->names);
}

static string_id name_of(struct thread_table *table, const struct thread_entry *entry)
{
	return feed_string(table->feed, entry->name.text)
		       ?: feed_comm(table->feed, entry->identity.comm);
}

struct task thread_table_name_task(struct thread_table *table, struct task task)
{
	const struct thread_entry *entry = map_get_pointer(&table->by_serial, task.thread);

	if (entry && entry->name.text)
		task.comm = name_of(table, entry);
	return task;
}

static uint64_t pointer_key(uint32_t pid, uint64_t thread_pointer)
{
	return hash_mix(hash_mix(0, pid), thread_pointer / RAW_THREAD_POINTER_REACH);
}

/* 0 takes the thread out of the index. */
static void set_thread_pointer(struct thread_table *table, struct thread_entry *entry,
			       uint64_t pointer)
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

thread_id thread_table_find_pthread(const struct thread_table *table,
				    const struct thread_entry *waiter, uint64_t pthread)
{
	for (uint64_t block = 0; pthread && block < 2; block++) {
		const struct thread_entry *entry =
			map_get_pointer(&table->by_thread_pointer,
					pointer_key(waiter->identity.pid,
						    pthread + block * RAW_THREAD_POINTER_REACH));

		if (entry && entry != waiter &&
		    entry->thread_pointer - pthread < RAW_THREAD_POINTER_REACH)
			return entry->identity.serial;
	}
	return 0;
}

static void put_thread(struct thread_table *table, const struct thread_entry *entry,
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
						.kernel_thread = entry->kernel_thread,
						.cgroup = entry->cgroup_path };
	feed_put(table->feed, &record);
}

void thread_table_put_label(struct thread_table *table, struct thread_entry *entry, string_id label)
{
	if (entry->label == label)
		return;
	entry->label = label;
	feed_put(table->feed, &(struct record){ .type = RECORD_LABEL,
						.label = { entry->identity.serial, label } });
}

struct tally thread_entry_take_tally(struct thread_entry *entry, const struct raw_account *account)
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

static void forget_tid(struct thread_table *table, const struct thread_entry *entry)
{
	if (map_get_pointer(&table->by_tid, entry->identity.tid) == entry)
		map_remove(&table->by_tid, entry->identity.tid);
}

void thread_table_end(struct thread_table *table, struct thread_entry *entry,
		      const struct raw_account *last, bool exited)
{
	struct record record = { .type = RECORD_THREAD_END };

	if (last) {
		struct totals totals = totals_of(last->totals_ns);

		anchor_advance(&entry->anchor, MAX(last->since_ns, entry->anchor.time_ns), &totals);
		record.thread_end.tally = thread_entry_take_tally(entry, last);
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
static bool ask_runtime(struct thread_table *table, struct thread_entry *entry,
			const struct raw_header *header)
{
	const struct thread_entry *leader = map_get_pointer(&table->by_tid, entry->identity.pid);

	set_thread_pointer(table, entry, header->thread_pointer);
	return thread_names_update(&table->names, &entry->name, header,
				   leader ? leader->identity.comm : NULL);
}

/* Returns whether its path has changed. */
static bool follow_cgroup(struct thread_table *table, struct thread_entry *entry, uint64_t id)
{
	string_id former = entry->cgroup_path;

	if (id == entry->cgroup_id)
		return false;
	if (!map_get(&table->cgroup_paths, id)) {
		AUTO_FREE char *path = cgroup_path_of(id);

		map_put(&table->cgroup_paths, id, feed_string(table->feed, path) + 1ULL);
	}
	entry->cgroup_id = id;
	entry->cgroup_path = map_get(&table->cgroup_paths, id) - 1;
	return entry->cgroup_path != former;
}

static struct thread_entry *begin_thread(struct thread_table *table,
					 const struct raw_header *header)
{
	struct thread_entry *entry = xcalloc(1, sizeof(*entry));

	entry->identity = header->task;
	entry->kernel_thread = header->kernel_thread;
	entry->anchor.time_ns = header->task.entered_ns;
	map_put_pointer(&table->by_serial, header->task.serial, entry);
	map_put_pointer(&table->by_tid, header->task.tid, entry);
	table->thread_count++;
	entry->name.has_inherited_comm = header->kind == RAW_BIRTH;
	ask_runtime(table, entry, header);
	follow_cgroup(table, entry, header->cgroup_id);
	put_thread(table, entry, header->task.parent_serial ? THREAD_FORKED : THREAD_FOUND,
		   header->task.entered_ns);

	const struct thread_entry *parent =
		map_get_pointer(&table->by_serial, header->task.parent_serial);

	if (parent && parent->identity.pid == header->task.pid)
		thread_table_put_label(table, entry, parent->label);
	return entry;
}

void thread_table_rename(struct thread_table *table, struct thread_entry *entry,
			 const struct raw_header *header)
{
	if (!strncmp(entry->identity.comm, header->task.comm, sizeof(header->task.comm)))
		return;
	memcpy(entry->identity.comm, header->task.comm, sizeof(header->task.comm));
	thread_name_renamed(&entry->name, entry->identity.comm);
	put_thread(table, entry, THREAD_RENAMED, header->time_ns);
}

struct thread_entry *thread_table_entry_of(struct thread_table *table,
					   const struct raw_header *header)
{
	const struct raw_identity *task = &header->task;
	struct thread_entry *entry = map_get_pointer(&table->by_serial, task->serial);

	if (entry && entry->identity.entered_ns > task->entered_ns)
		return NULL;
	if (entry && entry->identity.entered_ns < task->entered_ns) {
		thread_table_end(table, entry, NULL, false);
		entry = NULL;
	}
	if (!entry)
		return begin_thread(table, header);
	if (follow_cgroup(table, entry, header->cgroup_id))
		put_thread(table, entry, THREAD_MOVED, header->time_ns);
	/* A status is read after its instant, so the exec's own record may be on its way. */
	if (header->kind != RAW_STATUS && entry->identity.space != task->space) {
		free(TAKE(entry->name.text));
		forget_tid(table, entry);
		entry->identity = *task;
		map_put_pointer(&table->by_tid, task->tid, entry);
		put_thread(table, entry, THREAD_EXECED, header->time_ns);
		thread_table_put_label(table, entry, 0);
	}
	if (header->kind != RAW_STATUS)
		thread_table_rename(table, entry, header);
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

void thread_entry_set_queue_reason(struct cause *cause, const struct thread_entry *entry,
				   unsigned flags)
{
	cause->queue_reason = queue_reason_of(flags);
	cause->cgroup = flags & RAW_THROTTLED ? entry->cgroup : 0;
}

thread_id thread_table_file_lock_owner(const struct thread_table *table, object_id holder)
{
	const struct object *process = catalog_object(table->feed->catalog, holder);
	const struct thread_entry *owner =
		process->tid ? map_get_pointer(&table->by_tid, process->tid) : NULL;

	return owner && owner->identity.pid == process->pid ? owner->identity.serial : 0;
}

void thread_table_consider_wait(struct thread_table *table, struct thread_entry *entry,
				struct trigger_candidate candidate)
{
	if (!table->trigger->options->after_ns)
		return;

	struct thread_entry *leader = map_get_pointer(&table->by_tid, entry->identity.pid);

	if (leader && leader != entry)
		leader->trigger.leads_others = true;
	candidate.is_main = leader == entry;
	candidate.tid = entry->identity.tid;
	candidate.comm = entry->identity.comm;
	trigger_consider(table->trigger, &entry->trigger, table->feed->catalog, &candidate);
}

void thread_table_consider_span(struct thread_table *table, struct thread_entry *entry,
				const struct record_span *span)
{
	thread_table_consider_wait(
		table, entry,
		(struct trigger_candidate){ .start_ns = span->start_ns,
					    .duration_ns = totals_sum(&span->spent) });
}

bool thread_table_has(const struct thread_table *table, uint32_t serial)
{
	return map_get(&table->by_serial, serial);
}

void thread_table_consider(struct thread_table *table, uint32_t serial, uint32_t pid,
			   struct trigger_work work)
{
	const struct thread_entry *entry =
		map_get_pointer(&table->by_serial, serial) ?: map_get_pointer(&table->by_tid, pid);
	char comm[sizeof(entry->identity.comm)] = "";

	if (!table->trigger->options->after_ns)
		return;
	if (entry)
		memcpy(comm, entry->identity.comm, sizeof(comm) - 1);
	trigger_consider_work(table->trigger, table->feed->catalog, &work, comm);
}

void thread_table_close_missing(struct thread_table *table)
{
	/* The iterator misses a thread for the moment between losing its id and its last switch. */
	enum {
		MISSED_MOST = 3
	};

	map_sweep(sweep, &table->by_serial) {
		struct thread_entry *entry = sweep.entry.pointer;

		if (entry->missed_checkpoints++ >= MISSED_MOST)
			thread_table_end(table, entry, NULL, true);
	}
}

void thread_table_migrate(struct thread_table *table, const struct migration *migration)
{
	map_for_each(slot, &table->by_serial) {
		struct thread_entry *entry = slot->pointer;

		migrate_waker(migration, &entry->waker);
		migrate_stack(migration, &entry->reported_stack);
		migrate_string(migration, &entry->label);
		migrate_string(migration, &entry->cgroup_path);
		migrate_object(migration, &entry->cgroup);
	}
	map_deinit(&table->cgroup_paths);
}

void anchor_advance(struct anchor *anchor, uint64_t time_ns, const struct totals *reported)
{
	uint64_t left_ns = time_ns - anchor->time_ns;

	/* On-CPU time is the only kind that is ever inferred, so it takes what remains. */
	for (int state = STATE_BLOCKED; state > STATE_ON_CPU; state--) {
		uint64_t *total_ns = &anchor->totals.ns[state];
		uint64_t gain_ns = MIN(MAX(reported->ns[state], *total_ns) - *total_ns, left_ns);

		*total_ns += gain_ns;
		left_ns -= gain_ns;
	}
	anchor->totals.ns[STATE_ON_CPU] += left_ns;
	anchor->time_ns = time_ns;
}

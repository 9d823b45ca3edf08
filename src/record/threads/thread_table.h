/* The living threads, as the recording has told of them so far. */
#pragma once

#include "base/map.h"
#include "probe/span_notes.h"
#include "record/decode/decoded_event.h"
#include "record/threads/thread_names.h"
#include "record/threads/trigger.h"
#include "store/record.h"

/* Keeps a thread's anchors in order (see store/record.h).
 *
 * A checkpoint works out a running thread's totals from outside. If the thread switched within
 * nanoseconds of that instant, the hooks' own figures disagree with them by that much. */

struct anchor {
	uint64_t time_ns;
	struct totals totals;
};

/* Moves the anchor forward to time_ns, which is not before it, coming as near to `reported` as it
 * can while no total falls and all time is accounted for. */
void anchor_advance(struct anchor *anchor, uint64_t time_ns, const struct totals *reported);

struct thread_entry {
	struct raw_identity identity;
	bool kernel_thread;
	uint64_t thread_pointer;
	struct thread_name name;
	struct anchor anchor;
	/* The latest wake-up, until its wait arrives. */
	uint64_t woken_ns;
	struct waker waker;
	string_id label;
	uint64_t cgroup_id;
	string_id cgroup_path;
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

struct thread_table {
	struct feed *feed;
	struct trigger *trigger;
	struct span_notes *span_notes;
	size_t counter_count;
	uint64_t start_ns;
	struct map by_serial, by_tid, by_thread_pointer;
	struct thread_names names;
	struct map cgroup_paths; /* from a cgroup's id to a string_id plus 1 */
	uint64_t thread_count;   /* in all */
};

void thread_table_init(struct thread_table *table, struct processes *processes,
		       struct trigger *trigger, struct span_notes *span_notes,
		       size_t counter_count);
void thread_table_deinit(struct thread_table *table);

/* With the name that its runtime has for it. */
struct task thread_table_name_task(struct thread_table *table, struct task task);

/* The other thread of the waiter's process whose pthread_self() that is, or 0. */
thread_id thread_table_find_pthread(const struct thread_table *table,
				    const struct thread_entry *waiter, uint64_t pthread);

void thread_table_put_label(struct thread_table *table, struct thread_entry *entry,
			    string_id label);

struct tally thread_entry_take_tally(struct thread_entry *entry, const struct raw_account *account);

/* Without a last account, the thread ends where it was last known. */
void thread_table_end(struct thread_table *table, struct thread_entry *entry,
		      const struct raw_account *last, bool exited);

void thread_table_rename(struct thread_table *table, struct thread_entry *entry,
			 const struct raw_header *header);

/* Every header says who its thread is, so a lost birth, exec or rename is made up for by the next
 * record. Returns NULL for a record from before the thread's present stay in the target. */
struct thread_entry *thread_table_entry_of(struct thread_table *table,
					   const struct raw_header *header);

void thread_entry_set_queue_reason(struct cause *cause, const struct thread_entry *entry,
				   unsigned flags);

/* 0 unless a recorded thread holds the file lock. */
thread_id thread_table_file_lock_owner(const struct thread_table *table, object_id holder);

void thread_table_consider_wait(struct thread_table *table, struct thread_entry *entry,
				struct trigger_candidate candidate);

void thread_table_consider_span(struct thread_table *table, struct thread_entry *entry,
				const struct record_span *span);

bool thread_table_has(const struct thread_table *table, uint32_t serial);

/* Shows the trigger a request or stall of that thread, or else of the process's main thread. */
void thread_table_consider(struct thread_table *table, uint32_t serial, uint32_t pid,
			   struct trigger_work work);

/* After all statuses of a checkpoint: ends the threads whose exit was lost. */
void thread_table_close_missing(struct thread_table *table);

void thread_table_migrate(struct thread_table *table, const struct migration *migration);

/* Whether its open wait has a blocked part. */
static inline bool account_was_blocked(const struct raw_account *account)
{
	return account->state == RAW_BLOCKED && account->woken_ns != account->since_ns;
}

static inline struct totals totals_of(const __u64 *ns)
{
	return (struct totals){ { ns[0], ns[1], ns[2] } };
}

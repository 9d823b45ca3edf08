/* Each thread's account as the recording tells it: turns events and statuses into records. */
#pragma once

#include "base/map.h"
#include "probe/span_notes.h"
#include "record/decode/decoded_event.h"
#include "record/threads/anchor.h"
#include "record/threads/thread_names.h"
#include "record/threads/trigger.h"

struct thread_table {
	struct feed *feed;
	struct trigger *trigger;
	struct span_notes *span_notes;
	size_t counter_count;
	uint64_t start_ns;
	struct map by_serial, by_tid, by_thread_pointer;
	struct thread_names names;
	uint64_t thread_count; /* in all */
};

/* A thread at a checkpoint's instant. */
struct thread_status {
	struct raw_header header;
	struct raw_account account;
	struct raw_call open_call;
	uint64_t trampoline;
	struct cause cause; /* of its open wait */
	bool cause_is_amended;
	thread_id lock_owner;
	uint64_t runtime_lock_holder; /* as in struct raw_runtime_lock */
	object_id file_lock_holder;
	string_id label;
	bool label_is_fresh; /* it was read during the open wait */
};

typedef VEC(struct thread_status) thread_status_vec;

void thread_table_init(struct thread_table *table, struct processes *processes,
		       struct trigger *trigger, struct span_notes *span_notes,
		       size_t counter_count);
void thread_table_deinit(struct thread_table *table);

/* Takes what the event owns. */
void thread_table_enter(struct thread_table *table, struct decoded_event *event);

bool thread_table_has(const struct thread_table *table, uint32_t serial);

/* Shows the trigger a request or stall of that thread, or else of the process's main thread. */
void thread_table_consider(struct thread_table *table, uint32_t serial, uint32_t pid,
			   struct trigger_work work);

void thread_table_enter_status(struct thread_table *table, const struct thread_status *status,
			       uint64_t cut_ns);
/* After all statuses of a checkpoint: ends the threads whose exit was lost. */
void thread_table_close_missing(struct thread_table *table);

void thread_table_migrate(struct thread_table *table, const struct migration *migration);

/* Whether its open wait has a blocked part. */
static inline bool account_was_blocked(const struct raw_account *account)
{
	return account->state == RAW_BLOCKED && account->woken_ns != account->since_ns;
}

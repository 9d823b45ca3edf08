/* Turns what a checkpoint found of a thread into its PROGRESS record. */
#pragma once

#include "record/threads/thread_table.h"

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

void thread_progress_enter(struct thread_table *table, const struct thread_status *status,
			   uint64_t cut_ns);

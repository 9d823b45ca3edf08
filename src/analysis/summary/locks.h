/* The selected waits for each lock, and the code that released it. */
#pragma once

#include "analysis/classify/selection.h"

struct lock_release {
	stack_id stack;
	string_id comm;
	uint64_t count, waited_ns; /* of the waits that it ended */
};

struct lock_length {
	uint64_t ns;
	double count;
};

struct lock {
	/* A lock without an object is known by the stack that waits for it. */
	object_id object;
	stack_id stack; /* of the longest wait */
	uint8_t reason;
	struct thread_counter waiters;
	uint64_t total_ns, count, p50_ns, p99_ns, max_ns;
	VEC(struct lock_length) lengths;   /* shortest first */
	VEC(struct lock_release) releases; /* longest waited for first */
};

struct locks {
	VEC(struct lock) list; /* longest total first */
};

/* Give it all of selection_each_wait(). Finishing destroys it. */
struct lock_builder *locks_begin(struct locks *locks, const struct wait_graph *graph);
void locks_add(struct lock_builder *builder, const struct wait_share *share);
void locks_finish(struct lock_builder *builder);
void locks_deinit(struct locks *locks);

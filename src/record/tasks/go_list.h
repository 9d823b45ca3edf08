/* The goroutines of a process, read from its memory while it runs. The runtime lists each `g` that
 * it has ever made, and uses it again for a later goroutine. */
#pragma once

#include "record/tasks/go_process.h"

struct go_slot {
	uint64_t g;
	uint64_t signature;    /* 0 before the first visit */
	struct task_wait wait; /* as last seen */
	uint64_t tallied_ns, changed_ns;
	uint64_t stack_from; /* the part worth reading, as last seen */
	uint32_t stack_size;
	uint32_t index; /* in the runtime's list */
	bool is_active;
};

/* Starts zeroed. */
struct go_list {
	VEC(struct go_slot) slots;
	uint64_t listed, count,
		address;   /* of the runtime's list: how much is read, and its last state */
	unsigned thinning; /* one in 2^this is kept */
};

typedef VEC(struct go_slot *) go_slot_vec;

/* Adds slots for some of the new entries. Returns true if it dropped others to stay in bounds. */
bool go_list_extend(struct go_list *list, const struct go_process *go,
		    const struct task_round *round);
/* Brings the slots' waits up to date, sets changed_ns in those that have run, and reads the size of
 * the list. False if the process is gone. */
bool go_list_visit(struct go_list *list, struct go_process *go, const struct task_round *round,
		   const go_slot_vec *slots);

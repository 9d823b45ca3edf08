/* Time summed by thread name, stack, state and reason: the data of a flame graph. */
#pragma once

#include "analysis/scan/scan.h"
#include "base/map.h"

struct profile_key {
	string_id host; /* 0 unless recording.many_hosts */
	string_id comm;
	stack_id stack;
	/* Only with wakers: who ended the wait. */
	string_id waker_comm; /* of an interrupt: its source */
	stack_id waker_stack;
	uint8_t waker_kind;
	uint8_t state, reason; /* REASON_NONE unless blocked */
	bool kernel_thread;
	uint8_t task_kind; /* unless it is a thread, the weight is task time */
};

struct profile_entry {
	struct profile_key key;
	uint64_t weight; /* ns, or the counter's unit */
};

/* A zeroed one is empty. */
struct profile {
	VEC(struct profile_entry) entries;
	struct map index;
};

struct profile_options {
	const char *counter; /* weigh by this counter rather than by time */
	bool wakers;
	bool queue_reasons; /* runnable time has its reason too */
};

/* The state, the reason and the waker are left to fill in. */
struct profile_key profile_key_of(const struct recording *recording, thread_index thread,
				  string_id comm, stack_id stack);
void profile_add(struct profile *profile, const struct profile_key *key, uint64_t weight);
void profile_deinit(struct profile *profile);

/* Scans the input into zeroed *profile and *recording; deinit both after a failure too. */
MUST_CHECK struct error *profile_load(struct profile *profile, struct recording *recording,
				      const struct input *input,
				      const struct profile_options *options);

/* Like profile_load(), but of the paths of the selected threads over all their time. Each entry
 * has the name and stack of the thread that the path was on. */
MUST_CHECK struct error *critical_path_profile_load(struct profile *profile,
						    struct recording *recording,
						    const struct input *input);

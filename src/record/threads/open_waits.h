/* The waits that a checkpoint finds in progress. Each is described once, from outside its thread,
 * and remembered while it lasts. */
#pragma once

#include "record/decode/resolver.h"
#include "record/threads/thread_progress.h"

struct open_waits {
	struct feed *feed;
	struct processes *processes;
	struct resolver *resolver;
	struct map by_serial;
	uint64_t round;
	bool any_unconfirmed;
	bool any_put_off; /* its process was stuck, so the iterator is to show it again */
	bool warned;
};

void open_waits_init(struct open_waits *waits, struct feed *feed, struct processes *processes,
		     struct resolver *resolver);
void open_waits_deinit(struct open_waits *waits);

/* A checkpoint calls these in this order. `listing` is what the iterator wrote. */
void open_waits_describe(struct open_waits *waits, const byte_vec *listing);
void open_waits_read_owners(struct open_waits *waits, thread_status_vec *statuses);
/* If any is unconfirmed. What was read from a thread's memory counts only if it has not run since;
 * `rechecks` tells. */
void open_waits_confirm(struct open_waits *waits, thread_status_vec *statuses,
			const byte_vec *rechecks);
/* Of a wait that was open at the cut, and has ended since. */
void open_waits_learn(struct open_waits *waits, const struct decoded_event *ended);
/* Also forgets the waits of threads that were not met. */
void open_waits_attach_causes(struct open_waits *waits, thread_status_vec *statuses);

/* Between checkpoints, for a pass of --sample-only; then confirm, if any is unconfirmed. A wait
 * that ends too soon for that keeps what the pass itself has copied. */
void open_waits_describe_sampled(struct open_waits *waits, const byte_vec *listing);
/* Leaves the stack as it is if the wait has not been described. */
void open_waits_cause_of(const struct open_waits *waits, uint32_t serial,
			 const struct raw_account *account, struct cause *cause);

void open_waits_migrate(struct open_waits *waits, const struct migration *migration);

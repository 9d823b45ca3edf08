/* Makes records of a runtime's pauses. Each waits for its requester's wait, to take its stack. */
#pragma once

#include "record/common/feed.h"
#include "runtime/reader.h"

struct held_pause {
	struct runtime_pause pause;
	uint32_t pid;
	enum runtime runtime;
};

typedef VEC(struct held_pause) held_pause_vec;

void pause_tracker_add(held_pause_vec *held, struct feed *feed, const struct held_pause *found);
/* For each wait that has ended. */
void pause_tracker_wait(held_pause_vec *held, struct feed *feed, thread_id thread,
			uint64_t start_ns, uint64_t end_ns, stack_id stack);

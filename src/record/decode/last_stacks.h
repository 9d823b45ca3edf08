/* Each thread's last waiting stack, which the programs do not send twice in a row. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "record/bpf/raw.h"

/* Starts zeroed. */
struct last_stacks {
	struct map by_serial;
	uint64_t round;
	VEC(uint64_t) completed;
};

void last_stacks_deinit(struct last_stacks *stacks);

/* For every wait, in order. Returns it with its addresses in place, until the next call. */
const struct raw_event *last_stacks_complete(struct last_stacks *stacks,
					     const struct raw_event *wait);

/* At each checkpoint. After one, the programs send each stack whole again. */
void last_stacks_tidy(struct last_stacks *stacks);

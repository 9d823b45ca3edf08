/* Takes the interpreter's own frames out of the stacks that have managed frames.
 *
 * Outside the innermost managed frame, all of the runtime's native frames go. Inside it they say
 * what the function is doing or waiting for, so only those go that merely run it. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "store/record.h"

/* Start with { catalog }. The folded stacks are added to it. */
struct folding {
	struct catalog *catalog;
	frame_id frames_seen;
	bool has_managed_frames;
	struct map places; /* in `stacks` plus 1, by stack_id */
	VEC(struct folded_stack) stacks;
};

void folding_deinit(struct folding *folding);

/* Returns the record itself, or `copy` with the folded stacks. */
const struct record *folding_apply(struct folding *folding, const struct record *record,
				   struct record *copy);

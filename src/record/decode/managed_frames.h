/* From a walker's frames to the catalog's, each looked up once. */
#pragma once

#include "record/decode/pause_tracker.h"
#include "record/decode/processes.h"
#include "stacks/process/managed.h"

/* Starts zeroed, but for the first. */
struct managed_frames {
	struct processes *processes;
	struct map descriptions; /* by raw_function_key() */
	size_t description_bytes;
	struct map index;
	VEC(frame_id) chains; /* of inlined frames, outermost first, each ending with 0 */
	held_pause_vec pauses;
	struct space_memory memory;
	uint64_t memory_token, memory_ns; /* its space, and when its oldest page was read */
};

void managed_frames_deinit(struct managed_frames *frames);
/* Drops the catalog's ids. */
void managed_frames_forget(struct managed_frames *frames);

/* Returns whether frames of the function were taken for unknown before. */
bool managed_frames_learn(struct managed_frames *frames, const struct raw_description *description);

/* The process's memory, for the event. Pages that were read since then are shared. */
struct memory *managed_frames_memory(struct managed_frames *frames, struct process *process,
				     const struct raw_header *event);

/* `caller` with the frame on top, and those inlined into it. The process has a runtime. */
stack_id managed_frames_push(struct managed_frames *frames, stack_id caller,
			     struct process *process, const struct raw_header *event,
			     const struct raw_managed_frame *frame);

/* Unwinds the stack that a raw_copy describes. */
#pragma once

#include "record/bpf/raw.h"
#include "runtime/reader.h"
#include "stacks/unwind_stack.h"

/* As space_unwind(), for an event with RAW_USER_COPIED or RAW_USER_REGISTERS. With the second, what
 * `bytes` lacks is read from the thread, which the caller must see to have stayed off the CPU.
 * Without any bytes, the registers still tell the innermost frame. */
size_t copied_stack_unwind(struct space *space, const struct raw_event *event,
			   const struct stack_bytes *bytes, struct memory *live,
			   struct unwound_frame *frames, size_t capacity, bool *whole);

/* Reads what a RAW_USER_COPIED event's copy holds from there, and the rest from the process. */
struct copied_memory {
	struct memory memory;
	struct memory *live;
	const struct raw_copy *copy;
	const struct stack_bytes *bytes;
};

struct copied_memory copied_memory_of(const struct raw_event *event,
				      const struct stack_bytes *bytes, struct memory *live);

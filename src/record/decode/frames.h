/* From code addresses to the catalog's frames, each address looked up once. */
#pragma once

#include "record/decode/kernel_frames.h"
#include "record/decode/processes.h"
#include "stacks/symbols/kernel_symbols.h"

/* Starts zeroed, but for the first two. */
struct frames {
	struct feed *feed;
	struct kernel_symbols *kernel;
	struct map user_index, kernel_index;
	VEC(frame_id) chains; /* of inlined frames, outermost first, each ending with 0 */
	module_id recent_modules[64];
};

/* Drops all that was looked up. It stays usable. */
void frames_forget(struct frames *frames);

/* Whether an address in that range has been looked up. */
bool frames_know_kernel_code(const struct frames *frames, uint64_t start, uint64_t size);

/* `caller` with the frames at the address on top. */
stack_id frames_push_user(struct frames *frames, stack_id caller, struct process *process,
			  uint64_t address);

frame_id frames_of_kernel(struct frames *frames, uint64_t address, struct kernel_trait *trait);

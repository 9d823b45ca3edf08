/* Steps out of generated code that only its runtime's reader understands. */
#pragma once

#include "stacks/process/space.h"
#include "stacks/unwind/frame_state.h"

/* False if the process has no such reader, or the code is not its runtime's. */
bool runtime_step(struct space *space, const struct frame_state *state, bool returns,
		  struct step *step);

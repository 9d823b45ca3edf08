/* Follows Go between a goroutine's stack and its thread's system stack. */
#pragma once

#include "stacks/unwind/frame_state.h"

enum go_move {
	GO_MOVE_FAILED,
	GO_MOVE_OUTERMOST, /* the thread has let go of the goroutine that switched */
	GO_MOVE_TO_FRAME,  /* the registers are those of the function's frame on the other stack */
	GO_MOVE_TO_CALLER, /* they are the caller's, at an exact pc */
};

/* For a step of one of the STEP_GO kinds. `go` starts as the copy's, and is kept as it was at each
 * frame that is reached. */
enum go_move go_stacks_cross(struct go_stacks *go, struct frame_state *state,
			     const struct step *step, bool returns);

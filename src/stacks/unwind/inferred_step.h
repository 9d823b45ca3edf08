/* Works out a frame from machine code alone, for code without unwind tables. */
#pragma once

#include "stacks/unwind/arch.h"

/* What a symbol says, as indexes into the code. Zeroed if there is none. */
struct function_bounds {
	size_t start, end;
	bool is_called; /* at its start, unlike a cold part that is jumped to */
};

/* `code` is the whole segment. False, with the step unknown, unless the code shows the frame. */
bool infer_step(struct code code, struct function_bounds bounds, struct step *step);

/* Its two ways: by what the function undoes on a path from the pc to a return, and, for one that
 * never gets there, by what it has done since its entry. */
bool infer_step_from_return(struct code code, struct function_bounds bounds, struct step *step);
bool infer_step_from_entry(struct code code, struct function_bounds bounds, struct step *step);

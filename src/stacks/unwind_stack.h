/* Walks a copy of a user stack by unwind tables, else the machine code, else frame pointers. */
#pragma once

#include "stacks/process/space.h"
#include "stacks/unwind/stack_copy.h"

/* Fills frames, innermost first, and returns how many. *whole says that the last one is truly
 * the outermost. It stops short rather than make a frame up. */
size_t space_unwind(struct space *space, const struct stack_copy *copy,
		    struct unwound_frame *frames, size_t capacity, bool *whole);

/* The rule that space_unwind() would give a frame with this address. */
struct unwind_rule space_rule(struct space *space, uint64_t address, bool is_return);

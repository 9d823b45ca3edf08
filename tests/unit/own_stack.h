/* Copies the calling thread's stack as the recorder would. */
#pragma once

#include "stacks/unwind_stack.h"

enum {
	OWN_STACK_CAPACITY = 256 * 1024
};

/* Its own frame is the innermost. The bytes last until the next call. */
void own_stack_copy(struct stack_copy *copy);

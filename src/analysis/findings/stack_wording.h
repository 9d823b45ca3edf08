/* The telling part of a stack, for text that has no room for all of it. */
#pragma once

#include "analysis/graph/wait_graph.h"

enum {
	WHOLE_STACK = 0
};

/* "pthread_mutex_lock <- read_cache <- ...": at most so many frames, without those of the kernel
 * and the C library's internals. With WHOLE_STACK, every frame. The caller frees it. */
char *word_stack(const struct wait_graph *graph, stack_id stack, unsigned frames_max);
/* The innermost function that is the program's own. Not to be freed; "" if there is none. */
const char *word_function(const struct wait_graph *graph, stack_id stack);

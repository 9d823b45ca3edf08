/* Where in a stack the program's own code is, among that of libraries, runtimes and the kernel. */
#pragma once

#include "analysis/graph/wait_graph.h"

/* The innermost such function; "" if there is none. Equal names are equal pointers. */
const char *own_function(const struct wait_graph *graph, stack_id stack);

/* False of a thread that runs only a runtime's or a framework's code. */
bool has_own_code(const struct wait_graph *graph, stack_id stack);

/* A stack's short form starts at the library function that the program called. From there, it ends
 * before what starts the thread, which is the same everywhere. */
stack_id short_stack_start(const struct wait_graph *graph, stack_id stack);
stack_id short_stack_end(const struct wait_graph *graph, stack_id stack);

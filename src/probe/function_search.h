/* Finds the definitions of a function that are safe to probe. It runs in the parser. */
#pragma once

#include "probe/function_exits.h"
#include "stacks/helper/helper.h"

struct found_function {
	uint64_t serial; /* of its binary */
	uint64_t file_offset;
	struct function_exits exits;
};

/* The request is the function's name, then the serials of a process's binaries. The reply is a
 * byte that says whether it is defined, even if refused; why none is found, or else why they will
 * not see all calls; and a struct found_function for each. */
helper_job function_search;

/* What the parts of CPython's reader share. */
#pragma once

#include "base/map.h"
#include "runtime/walker_support.h"

#include "runtime/python_frames.h"

/* Room for a string of that many bytes. */
#define PYTHON_TEXT_SIZE(bytes) (2 * (size_t)(bytes) + sizeof("..."))

struct python {
	struct python_layout layout;
	struct {
		uint64_t start, size;
	} loop[2]; /* the interpreter's main function, and its cold part */
	uint64_t function_type, coroutine_type, generator_type, generator_step_type;
	struct map threads; /* the states seen so far, by the block that holds their pthread */
	/* These three are used only before 3.11. */
	struct map globals; /* by code, from our latest walk */
	struct map members; /* of classes, by module and name; and the objects that were seen */
	struct map methods; /* their names, by function */
	char name[PYTHON_TEXT_SIZE(PYTHON_NAME_BYTES)], file[PYTHON_TEXT_SIZE(PYTHON_FILE_BYTES)];
};

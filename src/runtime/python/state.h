/* What the parts of CPython's reader share. */
#pragma once

#include "base/map.h"
#include "runtime/python/frames.h"
#include "runtime/python/text.h"

struct python {
	struct python_layout layout;
	struct {
		uint64_t start, size;
	} loop[2]; /* the interpreter's main function, and its cold part */
	uint64_t coroutine_type, generator_type, generator_step_type;
	struct map threads; /* the states seen so far, by the block that holds their pthread */
	char name[PYTHON_TEXT_SIZE(PYTHON_NAME_BYTES)], file[PYTHON_TEXT_SIZE(PYTHON_FILE_BYTES)];
};

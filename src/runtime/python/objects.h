/* Reads Python objects in a running process. An object is its address, and 0 is none. */
#pragma once

#include "runtime/python/state.h"

struct python_objects {
	const struct python_layout *layout;
	struct memory *memory;
};

/* `text` has room for PYTHON_TEXT_SIZE(PYTHON_NAME_BYTES). False if it is no string. */
bool python_read_string(const struct python_objects *objects, uint64_t string, char *text);
/* Of an integer from 1 to 2^30 - 1; else 0. */
uint32_t python_read_small_integer(const struct python_objects *objects, uint64_t integer);
/* Of an instance of a class that was written in Python. Attributes of the class do not count. */
uint64_t python_read_attribute(const struct python_objects *objects, uint64_t instance,
			       const char *name);

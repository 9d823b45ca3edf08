/* Reads Python objects in a running process. An object is its address, and 0 is none. */
#pragma once

#include "runtime/python/state.h"

struct python_objects {
	const struct python_layout *layout;
	struct memory *memory;
};

/* To UTF-8. `characters` has room for `most` bytes. False if it is empty, or no string. "..." opens
 * one that was cut. */
bool python_text_decode(struct python_text text, const uint8_t *characters, size_t most, char *out);
/* `text` has room for PYTHON_TEXT_SIZE(PYTHON_NAME_BYTES). False if it is no string. */
bool python_read_string(const struct python_objects *objects, uint64_t string, char *text);
/* Of an integer from 1 to 2^30 - 1; else 0. */
uint32_t python_read_small_integer(const struct python_objects *objects, uint64_t integer);
/* Of an instance of a class that was written in Python. Attributes of the class do not count. */
uint64_t python_read_attribute(const struct python_objects *objects, uint64_t instance,
			       const char *name);

/* Whether the frame's code object is still where it was. */
bool python_passes_check(const struct python *python, struct memory *memory,
			 const struct raw_managed_frame *frame);

/* Before 3.11 only a method's function knows its class, and not its code. This seeks the function
 * in the classes among the globals, and puts its qualified name in place of python->name. */
void python_qualify_name(struct python *python, struct memory *memory,
			 const struct raw_managed_frame *frame, uint64_t globals);
void python_forget_methods(struct python *python);

/* The walker's code, as the recorder runs it. Its `memory` is a struct memory. */
#pragma once

#include <sys/param.h>

#include "runtime/reader.h"

#define at_most(value, limit) MIN((uint64_t)(value), (uint64_t)(limit))

static inline bool read_user(void *memory, void *bytes, size_t size, uint64_t address)
{
	return ((struct memory *)memory)->read(memory, address, bytes, size);
}

#include "runtime/python_frames.h"

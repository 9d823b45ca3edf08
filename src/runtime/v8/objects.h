/* The walker's code, as the recorder runs it. */
#pragma once

#include "runtime/walker_support.h"

#include "runtime/v8_objects.h"

static inline __u32 v8_type(void *memory, __u64 object)
{
	return v8_read_type(memory, object);
}

enum {
	V8_READ_ATTEMPTS = 3
};

/* Whether what was read since the last call belongs together. */
static inline bool v8_confirm(struct memory *memory)
{
	return !memory->confirm || memory->confirm(memory);
}

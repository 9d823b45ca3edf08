/* What code that is shared with a walker needs in the recorder, where its `memory` is a struct
 * memory. */
#pragma once

#include <sys/param.h>

#include "runtime/reader.h"

#define at_most(value, limit) MIN((uint64_t)(value), (uint64_t)(limit))

static inline bool read_user(void *memory, void *bytes, size_t size, uint64_t address)
{
	return ((struct memory *)memory)->read(memory, address, bytes, size);
}

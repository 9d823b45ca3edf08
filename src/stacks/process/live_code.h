/* What only the process's memory can tell about its code. */
#pragma once

#include "stacks/process/layout.h"
#include "stacks/process/space.h"
#include "stacks/unwind/unwind.h"

/* The bytes around return addresses: those stay as they are, and are asked for again and again. */
struct live_code_cache {
	struct {
		uint64_t key;
		uint8_t bytes[UNWIND_CODE_BYTES];
	} entries[1024];
};

/* Fills UNWIND_CODE_BYTES from `start`, and says whether it could. `cache` may be NULL. */
bool live_code_read(const struct space *space, struct live_code_cache *cache, uint64_t start,
		    uint8_t *bytes);

/* Whether a library's place holds something else by now: the kernel announces no munmap(). False
 * if the process cannot be read. */
bool live_code_is_unloaded(struct space *space, const struct region *region);

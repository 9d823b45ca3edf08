/* A few bytes of generated code, which exists only in the process's memory. */
#pragma once

#include "stacks/space.h"
#include "stacks/unwind.h"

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

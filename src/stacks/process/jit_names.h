/* Names of generated code by address, in bounded memory. A name replaces all earlier ones that it
 * overlaps. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct named_code {
	uint64_t start;
	uint32_t size;
	uint32_t order; /* of adding */
	char *text;
};

/* A zeroed one is empty. */
struct jit_names {
	VEC(struct named_code) all;
	size_t settled_count; /* these come first, are sorted, and do not overlap */
	size_t memory_bytes;
	uint32_t added_count;
	bool overflowed; /* the oldest were dropped, though nothing had replaced them */
};

enum {
	JIT_NAMES_MEMORY_LIMIT = 128 << 20
};

void jit_names_deinit(struct jit_names *names);

void jit_names_add(struct jit_names *names, uint64_t start, uint32_t size, const char *text,
		   size_t length);
/* Whether adding it would put an end to another name. */
bool jit_names_replace(struct jit_names *names, uint64_t start, uint32_t size, const char *text,
		       size_t length);
/* NULL if none covers the address. Lasts until the next call. */
const char *jit_names_find(struct jit_names *names, uint64_t address);

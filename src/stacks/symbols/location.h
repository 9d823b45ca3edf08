/* What an address of code is called. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct location {
	const char *name; /* demangled; when `unnamed`, "module+0xoffset" of the function's start */
	const char *file; /* NULL without debug info */
	uint32_t line;
	const char *module_path, *build_id; /* NULL where there is none */
	uint64_t offset;                    /* in the module's file; the address, for JIT code */
	bool inlined, unnamed, jit;
	bool is_marker; /* it stands for frames that are missing */
	bool in_doubt;  /* unnamed for good: it is one of two functions that had this address */
};

/* Owns the strings of the latest answer. A zeroed one is empty. */
struct name_pool {
	VEC(char *) strings;
};

/* Takes the string over and returns it. */
static inline const char *name_pool_keep(struct name_pool *pool, char *string)
{
	vec_push(&pool->strings, string);
	return string;
}

static inline void name_pool_clear(struct name_pool *pool)
{
	vec_for_each(string, &pool->strings)
		free(*string);
	pool->strings.count = 0;
}

static inline void name_pool_deinit(struct name_pool *pool)
{
	name_pool_clear(pool);
	vec_deinit(&pool->strings);
}

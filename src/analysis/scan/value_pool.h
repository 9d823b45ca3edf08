/* Keeps each distinct value once, at an address that does not change. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

enum {
	POOL_BLOCK_VALUES = 1024,
};

/* A zeroed one is empty. Each call takes the size of its values, a multiple of 8, as a constant
 * for the compiler to unroll by. */
struct value_pool {
	VEC(char *) blocks;
	struct map
		numbers; /* plus 1, by the value's hash or, after a collision, the next free one */
	size_t count;
};

static inline void value_pool_deinit(struct value_pool *pool)
{
	vec_for_each(block, &pool->blocks)
		free(*block);
	vec_deinit(&pool->blocks);
	map_deinit(&pool->numbers);
}

static inline void *value_pool_at(const struct value_pool *pool, size_t number, size_t size)
{
	return pool->blocks.items[number / POOL_BLOCK_VALUES] + number % POOL_BLOCK_VALUES * size;
}

/* Values are numbered from 0, and compared with their padding. */
static inline __attribute__((always_inline)) size_t
value_pool_number(struct value_pool *pool, const void *value, size_t size)
{
	uint64_t hash = 0;

	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word;

		memcpy(&word, (const char *)value + at, sizeof(word));
		hash = hash_mix(hash, word);
	}
	for (size_t known; (known = map_get(&pool->numbers, hash)); hash++)
		if (!memcmp(value_pool_at(pool, known - 1, size), value, size))
			return known - 1;
	if (pool->count % POOL_BLOCK_VALUES == 0)
		vec_push(&pool->blocks, xcalloc(POOL_BLOCK_VALUES, size));
	memcpy(value_pool_at(pool, pool->count, size), value, size);
	map_put(&pool->numbers, hash, ++pool->count);
	return pool->count - 1;
}

/* The pool's copy of *value. */
#define value_pool_keep(pool, value)                                                               \
	value_pool_at(pool, value_pool_number(pool, value, sizeof(*(value))), sizeof(*(value)))

/* Keeps each distinct value once, at an address that does not change. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

enum {
	POOL_BLOCK_VALUES = 1024,
	POOL_SLOTS_PER_VALUE_LEAST = 4,
};

/* A zeroed one is empty. Each call takes the size of its values, a multiple of 8, as a constant
 * for the compiler to unroll by. */
struct value_pool {
	VEC(char *) blocks;
	/* Numbers plus 1, by the value's hash. A struct map would be too large for the cache. */
	uint32_t *slots;
	size_t count, slot_count;
};

static inline void value_pool_deinit(struct value_pool *pool)
{
	vec_for_each(block, &pool->blocks)
		free(*block);
	vec_deinit(&pool->blocks);
	free(pool->slots);
}

static inline void *value_pool_at(const struct value_pool *pool, size_t number, size_t size)
{
	return pool->blocks.items[number / POOL_BLOCK_VALUES] + number % POOL_BLOCK_VALUES * size;
}

/* The slot that holds the value, or the free one that would. */
static inline __attribute__((always_inline)) uint32_t *
value_pool_slot(const struct value_pool *pool, const void *value, size_t size)
{
	uint64_t hash = 0;

	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word;

		memcpy(&word, (const char *)value + at, sizeof(word));
		hash = hash_mix(hash, word);
	}
	for (;; hash++) {
		uint32_t *slot = &pool->slots[hash & (pool->slot_count - 1)];

		if (!*slot || !memcmp(value_pool_at(pool, *slot - 1, size), value, size))
			return slot;
	}
}

static inline void value_pool_grow(struct value_pool *pool, size_t size)
{
	free(pool->slots);
	pool->slot_count = 2 * pool->slot_count ?: POOL_BLOCK_VALUES;
	pool->slots = xcalloc(pool->slot_count, sizeof(*pool->slots));
	for (size_t i = 0; i < pool->count; i++)
		*value_pool_slot(pool, value_pool_at(pool, i, size), size) = i + 1;
}

/* Values are numbered from 0 to below 2^32 - 1, and compared with their padding. */
static inline __attribute__((always_inline)) size_t
value_pool_number(struct value_pool *pool, const void *value, size_t size)
{
	if (pool->count * POOL_SLOTS_PER_VALUE_LEAST >= pool->slot_count)
		value_pool_grow(pool, size);

	uint32_t *slot = value_pool_slot(pool, value, size);

	if (!*slot) {
		if (pool->count % POOL_BLOCK_VALUES == 0)
			vec_push(&pool->blocks, xcalloc(POOL_BLOCK_VALUES, size));
		memcpy(value_pool_at(pool, pool->count, size), value, size);
		*slot = ++pool->count;
	}
	return *slot - 1;
}

/* The pool's copy of *value. */
#define value_pool_keep(pool, value)                                                               \
	value_pool_at(pool, value_pool_number(pool, value, sizeof(*(value))), sizeof(*(value)))

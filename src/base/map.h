/* A hash map from 64-bit keys to non-zero 64-bit values or pointers. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct map_entry {
	uint64_t key;
	union {
		uint64_t value;
		void *pointer;
	};
};

struct map {
	struct map_entry *entries;
	size_t count, capacity;
};

void map_deinit(struct map *map);

void map_put(struct map *map, uint64_t key, uint64_t value);
void map_put_pointer(struct map *map, uint64_t key, void *pointer);
void map_remove(struct map *map, uint64_t key);

struct map_entry *map_next(const struct map *map, struct map_entry *previous);

/* In no particular order. The body must not add or remove keys. */
#define map_for_each(entry, map)                                                                   \
	for (struct map_entry * (entry) = map_next(map, NULL); (entry);                            \
	     (entry) = map_next(map, entry))

struct map_sweep {
	struct map_entry entry; /* a copy */
	size_t at, left;
};

struct map_sweep map_sweep_begin(const struct map *map);
bool map_sweep_next(const struct map *map, struct map_sweep *sweep);

/* The same, but the body may remove the key at hand. */
#define map_sweep(sweep, map)                                                                      \
	for (struct map_sweep sweep = map_sweep_begin(map); map_sweep_next(map, &(sweep));)

static inline uint64_t key_of_two(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
	unsigned __int128 product =
		(unsigned __int128)(hash ^ value ^ 0x2545f4914f6cdd1dULL) * 0x9e3779b97f4a7c15ULL;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

static inline uint64_t hash_string(const char *text)
{
	return hash_bytes(0, text, strlen(text));
}

/* Lookups are inline, since a reader makes several for each event. */

static inline size_t map_home_of(const struct map *map, uint64_t key)
{
	/* Small keys are mostly serial numbers, which the golden ratio spreads without collisions.
	 */
	if (key <= UINT32_MAX)
		return key * 0x9e3779b97f4a7c15ULL >> (__builtin_clzll(map->capacity) + 1);
	return hash_mix(map->capacity, key) & (map->capacity - 1);
}

static inline struct map_entry *map_slot_of(const struct map *map, uint64_t key)
{
	size_t i = map_home_of(map, key);

	while (map->entries[i].value && map->entries[i].key != key)
		i = (i + 1) & (map->capacity - 1);
	return &map->entries[i];
}

/* 0 or NULL when the key is absent. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
	return map->capacity ? map_slot_of(map, key)->value : 0;
}

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
	return map->capacity ? map_slot_of(map, key)->pointer : NULL;
}

#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void map_deinit(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? 2 * old.capacity : 16;
	map->entries = xcalloc(map->capacity, sizeof(*map->entries));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.entries[i].value)
			*map_slot_of(map, old.entries[i].key) = old.entries[i];
	free(old.entries);
}

void map_put(struct map *map, uint64_t key, uint64_t value)
{
	if (4 * (map->count + 1) > 3 * map->capacity)
		grow(map);

	struct map_entry *entry = map_slot_of(map, key);

	map->count += !entry->value;
	entry->key = key;
	entry->value = value;
}

void map_put_pointer(struct map *map, uint64_t key, void *pointer)
{
	map_put(map, key, (uintptr_t)pointer);
}

void map_remove(struct map *map, uint64_t key)
{
	if (!map_get(map, key))
		return;

	size_t mask = map->capacity - 1;
	size_t hole = map_slot_of(map, key) - map->entries;

	/* Later entries of the run move up, so that lookups need no tombstones. */
	for (size_t i = (hole + 1) & mask; map->entries[i].value; i = (i + 1) & mask) {
		if (((i - map_home_of(map, map->entries[i].key)) & mask) >= ((i - hole) & mask)) {
			map->entries[hole] = map->entries[i];
			hole = i;
		}
	}
	map->entries[hole].value = 0;
	map->count--;
}

struct map_entry *map_next(const struct map *map, struct map_entry *previous)
{
	for (size_t i = previous ? previous - map->entries + 1 : 0; i < map->capacity; i++)
		if (map->entries[i].value)
			return &map->entries[i];
	return NULL;
}

/* Backwards from an empty slot, since a removal moves only entries that lie after it in its run. */
struct map_sweep map_sweep_begin(const struct map *map)
{
	struct map_sweep sweep = { .left = map->capacity };

	while (sweep.left && map->entries[sweep.at].value)
		sweep.at++;
	return sweep;
}

bool map_sweep_next(const struct map *map, struct map_sweep *sweep)
{
	while (sweep->left) {
		sweep->left--;
		sweep->at = (sweep->at - 1) & (map->capacity - 1);
		sweep->entry = map->entries[sweep->at];
		if (sweep->entry.value)
			return true;
	}
	return false;
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	const char *next = bytes;
	uint64_t word = 0;

	hash = hash_mix(hash, size);
	for (; size >= sizeof(word); size -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		hash = hash_mix(hash, word);
	}
	if (!size)
		return hash;
	word = 0;
	memcpy(&word, next, size);
	return hash_mix(hash, word);
}

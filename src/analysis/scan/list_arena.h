/* Lists that grow by turns, one for each thread, and end up side by side in one allocation.
 *
 * With a vector for each, the copies and the faults of small pages double the time of `report`.
 * Here a list grows by small chunks, which are put in order at the end. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

enum {
	ARENA_CHUNK_ITEMS = 4
};

struct arena_list {
	size_t count;
	size_t next; /* the place of its next item; once arranged, of its first */
};

/* Start with { .item_bytes = ... }. The place of any item fits in 32 bits. */
struct list_arena {
	size_t item_bytes;
	char *items;
	size_t mapped_bytes;
	VEC(struct arena_list) lists;
	VEC(uint32_t) chunks; /* the list that owns each */
};

void list_arena_deinit(struct list_arena *arena);

void list_arena_add_chunk(struct list_arena *arena, uint32_t list);

/* Room for one more item, to be filled before the next call. */
static inline void *list_arena_add(struct list_arena *arena, uint32_t list)
{
	if (list >= arena->lists.count || arena->lists.items[list].count % ARENA_CHUNK_ITEMS == 0)
		list_arena_add_chunk(arena, list);

	struct arena_list *grown = &arena->lists.items[list];

	grown->count++;
	return arena->items + grown->next++ * arena->item_bytes;
}

/* The item that was added last; NULL if there is none. */
static inline void *list_arena_last(const struct list_arena *arena, uint32_t list)
{
	if (list >= arena->lists.count || !arena->lists.items[list].count)
		return NULL;
	return arena->items + (arena->lists.items[list].next - 1) * arena->item_bytes;
}

/* Once, after the last addition. */
void list_arena_arrange(struct list_arena *arena);
/* After that: the list's items in the order of their addition; NULL if it has none. */
void *list_arena_list(const struct list_arena *arena, uint32_t list, size_t *count);

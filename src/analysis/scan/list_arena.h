/* Lists that grow by turns, one for each thread, and end up side by side in one allocation.
 *
 * A vector for each would be copied as it grows and spread over small pages, whose faults cost more
 * than decoding does. Here a list grows by small boxes, which are put in order at the end. */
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

/* Start with { .item_bytes = ... }. */
struct list_arena {
	size_t item_bytes;
	char *items;
	size_t mapped_bytes;
	VEC(struct arena_list) lists;
	VEC(uint32_t) boxes; /* the list that owns each */
};

void list_arena_deinit(struct list_arena *list_arena);

void list_arena_add_chunk(struct list_arena *list_arena, uint32_t list);

/* Room for one more item, to be filled before the next call. */
static inline void *list_arena_add(struct list_arena *list_arena, uint32_t list)
{
	if (list >= list_arena->lists.count ||
	    list_arena->lists.items[list].count % ARENA_CHUNK_ITEMS == 0)
		list_arena_add_chunk(list_arena, list);

	struct arena_list *arena_list = &list_arena->lists.items[list];

	arena_list->count++;
	return list_arena->items + arena_list->next++ * list_arena->item_bytes;
}

/* Once, after the last addition. */
void list_arena_arrange(struct list_arena *list_arena);
/* After that: the list's items in the order of their addition; NULL if it has none. */
void *list_arena_list(const struct list_arena *list_arena, uint32_t list, size_t *count);

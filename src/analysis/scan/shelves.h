/* Lists that grow by turns, one for each thread, and end up side by side in one allocation.
 *
 * A vector for each would be copied as it grows and spread over small pages, whose faults cost more
 * than decoding does. Here a list grows by small boxes, which are put in order at the end. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

enum {
	SHELF_BOX_ITEMS = 4
};

struct shelf {
	size_t count;
	size_t next; /* the place of its next item; once arranged, of its first */
};

/* Start with { .item_bytes = ... }. */
struct shelves {
	size_t item_bytes;
	char *items;
	size_t mapped_bytes;
	VEC(struct shelf) lists;
	VEC(uint32_t) boxes; /* the list that owns each */
};

void shelves_deinit(struct shelves *shelves);

void shelves_add_box(struct shelves *shelves, uint32_t list);

/* Room for one more item, to be filled before the next call. */
static inline void *shelves_add(struct shelves *shelves, uint32_t list)
{
	if (list >= shelves->lists.count || shelves->lists.items[list].count % SHELF_BOX_ITEMS == 0)
		shelves_add_box(shelves, list);

	struct shelf *shelf = &shelves->lists.items[list];

	shelf->count++;
	return shelves->items + shelf->next++ * shelves->item_bytes;
}

/* Once, after the last addition. */
void shelves_arrange(struct shelves *shelves);
/* After that: the list's items in the order of their addition; NULL if it has none. */
void *shelves_list(const struct shelves *shelves, uint32_t list, size_t *count);

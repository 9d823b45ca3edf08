#include "analysis/scan/shelves.h"

#include <stdbool.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
	HUGE_PAGE_BYTES = 2 << 20,
	CACHE_LINE_BYTES = 64,
	/* So many boxes are moved by turns, so that the waits for memory overlap. */
	CARRIERS = 8,
};

/* As a box's destination: it has been picked up, and its place is free or filled for good. */
#define TAKEN UINT32_MAX

void shelves_deinit(struct shelves *shelves)
{
	if (shelves->items)
		munmap(shelves->items, shelves->mapped_bytes);
	vec_deinit(&shelves->lists);
	vec_deinit(&shelves->boxes);
	*shelves = (struct shelves){ 0 };
}

static size_t box_bytes(const struct shelves *shelves)
{
	return SHELF_BOX_ITEMS * shelves->item_bytes;
}

static void grow(struct shelves *shelves)
{
	size_t old_bytes = shelves->mapped_bytes;
	size_t bytes = roundup(old_bytes + old_bytes / 4 + 1, HUGE_PAGE_BYTES);
	void *items = old_bytes ? mremap(shelves->items, old_bytes, bytes, MREMAP_MAYMOVE)
				: mmap(NULL, bytes, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (items == MAP_FAILED)
		out_of_memory();
	/* Not at first, so that a small recording takes little memory. */
	if (old_bytes)
		madvise(items, bytes, MADV_HUGEPAGE);
	shelves->items = items;
	shelves->mapped_bytes = bytes;
}

void shelves_add_box(struct shelves *shelves, uint32_t list)
{
	if (shelves->boxes.count == TAKEN)
		out_of_memory();
	while (shelves->lists.count <= list)
		vec_add(&shelves->lists);
	shelves->lists.items[list].next = shelves->boxes.count * SHELF_BOX_ITEMS;
	vec_push(&shelves->boxes, list);
	if (shelves->boxes.count * box_bytes(shelves) > shelves->mapped_bytes)
		grow(shelves);
}

/* Replaces each box's owner with its destination. */
static void plan_moves(struct shelves *shelves)
{
	size_t end = 0;

	vec_for_each(shelf, &shelves->lists) {
		end += roundup(shelf->count, SHELF_BOX_ITEMS);
		shelf->next = end;
	}
	for (size_t i = shelves->boxes.count; i-- > 0;) {
		struct shelf *shelf = &shelves->lists.items[shelves->boxes.items[i]];

		shelf->next -= SHELF_BOX_ITEMS;
		shelves->boxes.items[i] = shelf->next / SHELF_BOX_ITEMS;
	}
}

struct carrier {
	char *load;
	uint32_t destination; /* TAKEN with empty hands */
};

/* Returns the box's destination. */
static uint32_t pick_up(struct shelves *shelves, size_t place, char *into)
{
	uint32_t destination = shelves->boxes.items[place];
	size_t bytes = box_bytes(shelves);

	if (destination == TAKEN)
		return TAKEN;
	shelves->boxes.items[place] = TAKEN;
	memcpy(into, shelves->items + place * bytes, bytes);
	__builtin_prefetch(&shelves->boxes.items[destination]);
	for (size_t offset = 0; offset < bytes + CACHE_LINE_BYTES; offset += CACHE_LINE_BYTES)
		__builtin_prefetch(shelves->items + destination * bytes + offset);
	return destination;
}

/* Puts the load down, and goes on with the box that stood there. */
static void deliver(struct shelves *shelves, struct carrier *carrier, char **spare)
{
	struct carrier before = *carrier;

	*carrier = (struct carrier){ *spare, pick_up(shelves, before.destination, *spare) };
	memcpy(shelves->items + before.destination * box_bytes(shelves), before.load,
	       box_bytes(shelves));
	*spare = before.load;
}

void shelves_arrange(struct shelves *shelves)
{
	AUTO_FREE char *loads = xcalloc(CARRIERS + 1, box_bytes(shelves));
	char *spare = loads + CARRIERS * box_bytes(shelves);
	struct carrier carriers[CARRIERS];
	size_t next = 0;

	plan_moves(shelves);
	for (size_t i = 0; i < CARRIERS; i++)
		carriers[i] = (struct carrier){ loads + i * box_bytes(shelves), TAKEN };
	for (bool busy = true; busy;) {
		busy = false;
		for (struct carrier *carrier = carriers; carrier < carriers + CARRIERS; carrier++) {
			if (carrier->destination != TAKEN)
				deliver(shelves, carrier, &spare);
			while (carrier->destination == TAKEN && next < shelves->boxes.count)
				carrier->destination = pick_up(shelves, next++, carrier->load);
			busy |= carrier->destination != TAKEN;
		}
	}
	vec_deinit(&shelves->boxes);
}

void *shelves_list(const struct shelves *shelves, uint32_t list, size_t *count)
{
	*count = list < shelves->lists.count ? shelves->lists.items[list].count : 0;
	return *count ? shelves->items + shelves->lists.items[list].next * shelves->item_bytes
		      : NULL;
}

#include "analysis/scan/list_arena.h"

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

void list_arena_deinit(struct list_arena *list_arena)
{
	if (list_arena->items)
		munmap(list_arena->items, list_arena->mapped_bytes);
	vec_deinit(&list_arena->lists);
	vec_deinit(&list_arena->boxes);
	*list_arena = (struct list_arena){ 0 };
}

static size_t box_bytes(const struct list_arena *list_arena)
{
	return ARENA_CHUNK_ITEMS * list_arena->item_bytes;
}

static void grow(struct list_arena *list_arena)
{
	size_t old_bytes = list_arena->mapped_bytes;
	size_t bytes = roundup(old_bytes + old_bytes / 4 + 1, HUGE_PAGE_BYTES);
	void *items = old_bytes ? mremap(list_arena->items, old_bytes, bytes, MREMAP_MAYMOVE)
				: mmap(NULL, bytes, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (items == MAP_FAILED)
		out_of_memory();
	/* Not at first, so that a small recording takes little memory. */
	if (old_bytes)
		madvise(items, bytes, MADV_HUGEPAGE);
	list_arena->items = items;
	list_arena->mapped_bytes = bytes;
}

void list_arena_add_chunk(struct list_arena *list_arena, uint32_t list)
{
	if (list_arena->boxes.count == TAKEN)
		out_of_memory();
	while (list_arena->lists.count <= list)
		vec_add(&list_arena->lists);
	list_arena->lists.items[list].next = list_arena->boxes.count * ARENA_CHUNK_ITEMS;
	vec_push(&list_arena->boxes, list);
	if (list_arena->boxes.count * box_bytes(list_arena) > list_arena->mapped_bytes)
		grow(list_arena);
}

/* Replaces each box's owner with its destination. */
static void plan_moves(struct list_arena *list_arena)
{
	size_t end = 0;

	vec_for_each(arena_list, &list_arena->lists) {
		end += roundup(arena_list->count, ARENA_CHUNK_ITEMS);
		arena_list->next = end;
	}
	for (size_t i = list_arena->boxes.count; i-- > 0;) {
		struct arena_list *arena_list =
			&list_arena->lists.items[list_arena->boxes.items[i]];

		arena_list->next -= ARENA_CHUNK_ITEMS;
		list_arena->boxes.items[i] = arena_list->next / ARENA_CHUNK_ITEMS;
	}
}

struct carrier {
	char *load;
	uint32_t destination; /* TAKEN with empty hands */
};

/* Returns the box's destination. */
static uint32_t pick_up(struct list_arena *list_arena, size_t place, char *into)
{
	uint32_t destination = list_arena->boxes.items[place];
	size_t bytes = box_bytes(list_arena);

	if (destination == TAKEN)
		return TAKEN;
	list_arena->boxes.items[place] = TAKEN;
	memcpy(into, list_arena->items + place * bytes, bytes);
	__builtin_prefetch(&list_arena->boxes.items[destination]);
	for (size_t offset = 0; offset < bytes + CACHE_LINE_BYTES; offset += CACHE_LINE_BYTES)
		__builtin_prefetch(list_arena->items + destination * bytes + offset);
	return destination;
}

/* Puts the load down, and goes on with the box that stood there. */
static void deliver(struct list_arena *list_arena, struct carrier *carrier, char **spare)
{
	struct carrier before = *carrier;

	*carrier = (struct carrier){ *spare, pick_up(list_arena, before.destination, *spare) };
	memcpy(list_arena->items + before.destination * box_bytes(list_arena), before.load,
	       box_bytes(list_arena));
	*spare = before.load;
}

void list_arena_arrange(struct list_arena *list_arena)
{
	AUTO_FREE char *loads = xcalloc(CARRIERS + 1, box_bytes(list_arena));
	char *spare = loads + CARRIERS * box_bytes(list_arena);
	struct carrier carriers[CARRIERS];
	size_t next = 0;

	plan_moves(list_arena);
	for (size_t i = 0; i < CARRIERS; i++)
		carriers[i] = (struct carrier){ loads + i * box_bytes(list_arena), TAKEN };
	for (bool busy = true; busy;) {
		busy = false;
		for (struct carrier *carrier = carriers; carrier < carriers + CARRIERS; carrier++) {
			if (carrier->destination != TAKEN)
				deliver(list_arena, carrier, &spare);
			while (carrier->destination == TAKEN && next < list_arena->boxes.count)
				carrier->destination = pick_up(list_arena, next++, carrier->load);
			busy |= carrier->destination != TAKEN;
		}
	}
	vec_deinit(&list_arena->boxes);
}

void *list_arena_list(const struct list_arena *list_arena, uint32_t list, size_t *count)
{
	*count = list < list_arena->lists.count ? list_arena->lists.items[list].count : 0;
	return *count ? list_arena->items +
				list_arena->lists.items[list].next * list_arena->item_bytes
		      : NULL;
}

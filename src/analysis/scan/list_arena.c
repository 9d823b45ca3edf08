#include "analysis/scan/list_arena.h"

#include <sys/mman.h>
#include <sys/param.h>

enum {
	HUGE_PAGE_BYTES = 2 << 20,
};

void list_arena_deinit(struct list_arena *arena)
{
	if (arena->items)
		munmap(arena->items, arena->mapped_bytes);
	vec_deinit(&arena->lists);
	vec_deinit(&arena->chunks);
	*arena = (struct list_arena){ 0 };
}

static size_t chunk_bytes(const struct list_arena *arena)
{
	return ARENA_CHUNK_ITEMS * arena->item_bytes;
}

static void grow(struct list_arena *arena)
{
	size_t old_bytes = arena->mapped_bytes;
	size_t bytes = roundup(old_bytes + old_bytes / 4 + 1, HUGE_PAGE_BYTES);
	void *items = old_bytes ? mremap(arena->items, old_bytes, bytes, MREMAP_MAYMOVE)
				: mmap(NULL, bytes, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (items == MAP_FAILED)
		out_of_memory();
	/* Not at first, so that a small recording takes little memory. */
	if (old_bytes)
		madvise(items, bytes, MADV_HUGEPAGE);
	arena->items = items;
	arena->mapped_bytes = bytes;
}

void list_arena_add_chunk(struct list_arena *arena, uint32_t list)
{
	if (arena->chunks.count == UINT32_MAX / ARENA_CHUNK_ITEMS)
		out_of_memory();
	while (arena->lists.count <= list)
		vec_add(&arena->lists);
	arena->lists.items[list].next = arena->chunks.count * ARENA_CHUNK_ITEMS;
	vec_push(&arena->chunks, list);
	if (arena->chunks.count * chunk_bytes(arena) > arena->mapped_bytes)
		grow(arena);
}

/* Replaces each chunk's owner with its destination. */
static void plan_moves(struct list_arena *arena)
{
	size_t end = 0;

	vec_for_each(list, &arena->lists) {
		end += roundup(list->count, ARENA_CHUNK_ITEMS);
		list->next = end;
	}
	for (size_t i = arena->chunks.count; i-- > 0;) {
		struct arena_list *list = &arena->lists.items[arena->chunks.items[i]];

		list->next -= ARENA_CHUNK_ITEMS;
		arena->chunks.items[i] = list->next / ARENA_CHUNK_ITEMS;
	}
}

void list_arena_arrange(struct list_arena *arena)
{
	size_t bytes = chunk_bytes(arena);
	AUTO_FREE char *buffers = xcalloc(2, bytes);
	uint32_t *destinations = arena->chunks.items;

	plan_moves(arena);
	/* In place, one cycle of the permutation after another. */
	for (size_t first = 0; first < arena->chunks.count; first++) {
		if (destinations[first] == first)
			continue;
		memcpy(buffers, arena->items + first * bytes, bytes);
		for (size_t from = first, turn = 0; destinations[from] != from; turn ^= 1) {
			size_t to = destinations[from];

			memcpy(buffers + (turn ^ 1) * bytes, arena->items + to * bytes, bytes);
			memcpy(arena->items + to * bytes, buffers + turn * bytes, bytes);
			destinations[from] = from;
			from = to;
		}
	}
	vec_deinit(&arena->chunks);
}

void *list_arena_list(const struct list_arena *arena, uint32_t list, size_t *count)
{
	*count = list < arena->lists.count ? arena->lists.items[list].count : 0;
	return *count ? arena->items + arena->lists.items[list].next * arena->item_bytes : NULL;
}

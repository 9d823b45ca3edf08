#include "stacks/process/jit_names.h"

#include "base/heap.h"

enum {
	/* Going through these at each look-up costs less than sorting all for each new one. */
	UNSETTLED_LIMIT = 1024
};

typedef VEC(struct named_code) name_heap;

void jit_names_deinit(struct jit_names *names)
{
	vec_for_each(name, &names->all)
		free(name->text);
	vec_deinit(&names->all);
	*names = (struct jit_names){ 0 };
}

static size_t memory_of(const struct named_code *name)
{
	return 2 * sizeof(*name) + strlen(name->text);
}

static void drop(struct jit_names *names, struct named_code *name)
{
	names->memory_bytes -= memory_of(name);
	free(name->text);
}

static bool covers(const struct named_code *name, uint64_t address)
{
	return address - name->start < name->size;
}

static bool overlap(const struct named_code *a, const struct named_code *b)
{
	return covers(a, b->start) || covers(b, a->start);
}

static bool is_later(const struct named_code *a, const struct named_code *b)
{
	return a->order > b->order;
}

static int compare_names(const void *a, const void *b)
{
	const struct named_code *left = a, *right = b;

	return COMPARE(left->start, right->start) ?: COMPARE(left->order, right->order);
}

static void push_name(name_heap *heap, const struct named_code *name)
{
	size_t at = heap->count;

	vec_add(heap);
	for (; at && is_later(name, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = *name;
}

static void pop_latest(name_heap *heap)
{
	heap->items[0] = heap->items[--heap->count];
	heap_sift_down(heap, 0, is_later);
}

/* Drops every name that a later one overlaps, even if that one was overlapped in its turn. */
static void settle(struct jit_names *names)
{
	struct named_code *items = names->all.items;
	name_heap begun = { 0 };
	size_t kept = 0;

	vec_sort(&names->all, compare_names);
	vec_for_each(name, &names->all) {
		while (begun.count && !covers(&begun.items[0], name->start))
			pop_latest(&begun);
		push_name(&begun, name);
		if (kept && covers(&items[kept - 1], name->start) &&
		    is_later(name, &items[kept - 1]))
			drop(names, &items[--kept]);
		if (begun.items[0].order == name->order)
			items[kept++] = *name;
		else
			drop(names, name);
	}
	names->settled_count = names->all.count = kept;
	vec_deinit(&begun);
}

/* The oldest go: to leave out new ones would let those that they replace name their code. */
static void make_room(struct jit_names *names)
{
	uint32_t first_kept = 0;

	settle(names);
	while (names->memory_bytes > JIT_NAMES_MEMORY_LIMIT) {
		size_t kept = 0;

		first_kept += (names->added_count - first_kept) / 8 + 1;
		vec_for_each(name, &names->all) {
			if (name->order >= first_kept)
				names->all.items[kept++] = *name;
			else
				drop(names, name);
		}
		names->settled_count = names->all.count = kept;
		names->overflowed = true;
	}
}

void jit_names_add(struct jit_names *names, uint64_t start, uint32_t size, const char *text,
		   size_t length)
{
	struct named_code name = { .start = start,
				   .size = size,
				   .order = names->added_count++,
				   .text = xstrndup(text, length) };

	names->memory_bytes += memory_of(&name);
	vec_push(&names->all, name);
	/* The margins keep sorting rare. */
	if (names->memory_bytes > JIT_NAMES_MEMORY_LIMIT + JIT_NAMES_MEMORY_LIMIT / 4)
		make_room(names);
	else if (names->all.count > 4 * names->settled_count + UNSETTLED_LIMIT)
		settle(names);
}

static const struct named_code *latest_in(struct jit_names *names, uint64_t start, uint32_t size)
{
	if (names->all.count - names->settled_count > UNSETTLED_LIMIT)
		settle(names);

	const struct named_code wanted = { .start = start, .size = size };
	const struct {
		const struct named_code *items;
		size_t count;
	} settled = { names->all.items, names->settled_count };

	for (size_t i = names->all.count; i-- > settled.count;)
		if (overlap(&names->all.items[i], &wanted))
			return &names->all.items[i];

	size_t after = FIRST_WHERE(name, &settled, name->start > start + size - 1);

	return after && overlap(&settled.items[after - 1], &wanted) ? &settled.items[after - 1]
								    : NULL;
}

bool jit_names_replace(struct jit_names *names, uint64_t start, uint32_t size, const char *text,
		       size_t length)
{
	const struct named_code *old = latest_in(names, start, size);

	return old && (old->start != start || old->size != size || strlen(old->text) != length ||
		       memcmp(old->text, text, length));
}

const char *jit_names_find(struct jit_names *names, uint64_t address)
{
	const struct named_code *found = latest_in(names, address, 1);

	for (size_t i = names->settled_count; found && i < names->all.count; i++) {
		const struct named_code *other = &names->all.items[i];

		if (is_later(other, found) && overlap(other, found))
			return NULL;
	}
	return found ? found->text : NULL;
}

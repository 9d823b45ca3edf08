#include "analysis/scan/keyed.h"

static void grow(struct key_index *index)
{
	index->slot_count = index->slot_count ? 2 * index->slot_count : 4;
	free(index->slots);
	index->slots = xcalloc(index->slot_count, sizeof(*index->slots));
	for (size_t i = 0; i < index->keys.count; i++)
		*key_index_slot(index, index->keys.items[i].first, index->keys.items[i].second) =
			i + 1;
}

size_t key_index_add(struct key_index *index, uint64_t first, uint64_t second)
{
	if (index->keys.count == UINT32_MAX)
		out_of_memory();
	/* Slots are small, and a sparse table spares the mispredicted second look. */
	if (index->keys.count >= index->slot_count / 4)
		grow(index);
	vec_push(&index->keys, (struct key_pair){ first, second });
	*key_index_slot(index, first, second) = index->keys.count;
	return index->keys.count - 1;
}

void key_index_deinit(struct key_index *index)
{
	vec_deinit(&index->keys);
	free(index->slots);
	*index = (struct key_index){ 0 };
}

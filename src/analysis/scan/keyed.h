/* Vectors whose items are found by a key of two numbers. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct key_pair {
	uint64_t first, second;
};

/* Numbers keys from 0 in the order in which they first appear. A zeroed one is empty. */
struct key_index {
	VEC(struct key_pair) keys;
	uint32_t *slots; /* a key's number plus 1 */
	size_t slot_count;
};

void key_index_deinit(struct key_index *index);
/* For a key that it lacks. */
size_t key_index_add(struct key_index *index, uint64_t first, uint64_t second);

static inline uint32_t *key_index_slot(const struct key_index *index, uint64_t first,
				       uint64_t second)
{
	for (size_t at = hash_mix(hash_mix(0, first), second);; at++) {
		uint32_t *slot = &index->slots[at & (index->slot_count - 1)];

		if (!*slot || (index->keys.items[*slot - 1].first == first &&
			       index->keys.items[*slot - 1].second == second))
			return slot;
	}
}

static inline size_t key_index_number(struct key_index *index, uint64_t first, uint64_t second)
{
	uint32_t known = index->slot_count ? *key_index_slot(index, first, second) : 0;

	return known ? known - 1 : key_index_add(index, first, second);
}

/* The key's item in a vector that grows only through this; a new one is zeroed. */
#define keyed_item(vec, index, first, second)                                                      \
	({                                                                                         \
		size_t number_ = key_index_number(index, first, second);                           \
		number_ == (vec)->count ? vec_add(vec) : &(vec)->items[number_];                   \
	})

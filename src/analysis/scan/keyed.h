/* Vectors whose items are found by a key of two numbers. */
#pragma once

#include <assert.h>

#include "base/map.h"
#include "base/vec.h"

struct key_pair {
	uint64_t first, second;
};

/* Numbers keys from 0 in the order in which they first appear. A zeroed one is empty. */
struct key_index {
	VEC(struct key_pair) keys;
	struct map numbers; /* plus 1, by the key's hash or, after a collision, the next free one */
};

static inline void key_index_deinit(struct key_index *index)
{
	vec_deinit(&index->keys);
	map_deinit(&index->numbers);
}

static inline size_t key_index_number(struct key_index *index, uint64_t first, uint64_t second)
{
	uint64_t hash = hash_mix(hash_mix(0, first), second);

	for (size_t known; (known = map_get(&index->numbers, hash)); hash++) {
		assert(index->keys.items);
		if (index->keys.items[known - 1].first == first &&
		    index->keys.items[known - 1].second == second)
			return known - 1;
	}
	vec_push(&index->keys, (struct key_pair){ .first = first, .second = second });
	map_put(&index->numbers, hash, index->keys.count);
	return index->keys.count - 1;
}

/* The key's item in a vector that grows only through this; a new one is zeroed. */
#define keyed_item(vec, index, first, second)                                                      \
	({                                                                                         \
		size_t number_ = key_index_number(index, first, second);                           \
		number_ == (vec)->count ? vec_add(vec) : &(vec)->items[number_];                   \
	})

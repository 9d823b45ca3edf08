/* A VEC as a binary heap, whose first item is the least.
 *
 * `precedes` compares two items by their addresses. These are macros so that it is inlined. */
#pragma once

#include "base/vec.h"

/* Puts an item that has grown, or been replaced, back in order. */
#define heap_sift_down(heap, index, precedes)                                                      \
	do {                                                                                       \
		__auto_type items_ = (heap)->items;                                                \
		size_t count_ = (heap)->count, at_ = (index);                                      \
		if (at_ >= count_)                                                                 \
			break;                                                                     \
		__auto_type moved_ = items_[at_];                                                  \
		for (size_t child_; (child_ = 2 * at_ + 1) < count_; at_ = child_) {               \
			child_ += child_ + 1 < count_ &&                                           \
				  precedes(&items_[child_ + 1], &items_[child_]);                  \
			if (!precedes(&items_[child_], &moved_))                                   \
				break;                                                             \
			items_[at_] = items_[child_];                                              \
		}                                                                                  \
		items_[at_] = moved_;                                                              \
	} while (0)

/* Makes a heap of items in any order. */
#define heap_build(heap, precedes)                                                                 \
	for (size_t parent_ = (heap)->count / 2; parent_-- > 0;)                                   \
	heap_sift_down(heap, parent_, precedes)

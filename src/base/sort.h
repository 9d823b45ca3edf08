#pragma once

#include <stddef.h>

/* A stable sort for items that begin with a uint64_t, by which `compare` orders them before all
 * else. Several times as fast as qsort() on many items, since it hardly calls `compare`.
 * `size` is a multiple of 8, as it is for any struct with such a member. */
void sort_by_leading_key(void *items, size_t count, size_t size,
			 int (*compare)(const void *, const void *));

#define vec_sort_by_leading_key(vec, compare)                                                      \
	sort_by_leading_key((vec)->items, (vec)->count, sizeof(*(vec)->items), compare)

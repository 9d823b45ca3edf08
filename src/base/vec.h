/* A growable array. A zeroed one is empty; growing moves the items. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

#define vec_reserve(vec, wanted)                                                                   \
	do {                                                                                       \
		size_t wanted_ = (wanted);                                                         \
		if (wanted_ > (vec)->capacity) {                                                   \
			(vec)->capacity = wanted_ + wanted_ / 2 + 4;                               \
			(vec)->items = xreallocarray((vec)->items, (vec)->capacity,                \
						     sizeof(__typeof__(*(vec)->items)));           \
		}                                                                                  \
	} while (0)

/* Appends a zeroed item and returns a pointer to it. */
#define vec_add(vec)                                                                               \
	({                                                                                         \
		vec_reserve(vec, (vec)->count + 1);                                                \
		memset(&(vec)->items[(vec)->count], 0, sizeof(__typeof__(*(vec)->items)));         \
		&(vec)->items[(vec)->count++];                                                     \
	})

#define vec_push(vec, ...)                                                                         \
	do {                                                                                       \
		__typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                 \
		vec_reserve(vec, (vec)->count + 1);                                                \
		(vec)->items[(vec)->count++] = pushed_;                                            \
	} while (0)

#define vec_sort(vec, compare)                                                                     \
	do {                                                                                       \
		if ((vec)->count > 1)                                                              \
			qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)),       \
			      compare);                                                            \
	} while (0)

#define vec_deinit(vec)                                                                            \
	do {                                                                                       \
		free((vec)->items);                                                                \
		memset(vec, 0, sizeof(*(vec)));                                                    \
	} while (0)

/* Declares `item` as a pointer to each item in turn. */
#define vec_for_each(item, vec)                                                                    \
	for (__auto_type item = (vec)->items; (item) && (item) < (vec)->items + (vec)->count;      \
	     (item)++)

/* For comparison functions: negative, zero or positive. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* The index of the first item of a vector for which the condition holds, as for all after it. */
#define FIRST_WHERE(item, vec, condition)                                                          \
	({                                                                                         \
		size_t low_ = 0, high_ = (vec)->count;                                             \
		while (low_ < high_) {                                                             \
			size_t middle_ = low_ + (high_ - low_) / 2;                                \
			__auto_type item = &(vec)->items[middle_];                                 \
			if (condition)                                                             \
				high_ = middle_;                                                   \
			else                                                                       \
				low_ = middle_ + 1;                                                \
		}                                                                                  \
		low_;                                                                              \
	})

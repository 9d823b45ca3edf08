#include "base/sort.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

enum {
	BUCKET_BITS_MAX = 10,
	FEW_ITEMS = 12,
};

struct sorting {
	size_t size;
	int (*compare)(const void *, const void *);
	char *scratch; /* as large as all the items */
};

static uint64_t key_at(const char *item)
{
	uint64_t key;

	memcpy(&key, item, sizeof(key));
	return key;
}

/* Items are a few words, for which a call of memcpy() costs more than the copy. */
static inline void copy_item(char *to, const char *from, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		memcpy(to + at, from + at, sizeof(uint64_t));
		__asm__(""); /* or the compiler makes that call of the loop */
	}
}

static inline bool precedes(const struct sorting *sorting, const char *a, const char *b)
{
	return key_at(a) != key_at(b) ? key_at(a) < key_at(b) : sorting->compare(a, b) < 0;
}

static void sort_by_insertion(const struct sorting *sorting, char *to, const char *from,
			      size_t count)
{
	size_t size = sorting->size;

	for (size_t i = 0; i < count; i++) {
		char *place = to + i * size;

		for (; place > to && precedes(sorting, from + i * size, place - size);
		     place -= size)
			copy_item(place, place - size, size);
		copy_item(place, from + i * size, size);
	}
}

static int bit_width(uint64_t value)
{
	return value ? 64 - __builtin_clzll(value) : 0;
}

/* Spreads the items over buckets of equal width, and sorts each of those in the same way. */
static void sort_range(const struct sorting *sorting, char *items, size_t count)
{
	size_t size = sorting->size, ends[1 << BUCKET_BITS_MAX];
	uint64_t least = UINT64_MAX, most = 0;

	for (size_t i = 0; i < count; i++) {
		least = MIN(least, key_at(items + i * size));
		most = MAX(most, key_at(items + i * size));
	}
	if (least == most) {
		qsort(items, count, size, sorting->compare);
		return;
	}

	int shift = MAX(bit_width(most - least) - MIN(bit_width(count), BUCKET_BITS_MAX), 0);
	size_t buckets = ((most - least) >> shift) + 1;

	memset(ends, 0, buckets * sizeof(*ends));
	for (size_t i = 0; i < count; i++)
		ends[(key_at(items + i * size) - least) >> shift]++;
	for (size_t bucket = 0, start = 0; bucket < buckets; bucket++) {
		start += ends[bucket];
		ends[bucket] = start - ends[bucket];
	}
	for (const char *item = items; item < items + count * size; item += size)
		copy_item(sorting->scratch + ends[(key_at(item) - least) >> shift]++ * size, item,
			  size);
	/* Earlier buckets have left the scratch space by the time that a later one needs it. */
	for (size_t bucket = 0, start = 0; bucket < buckets; start = ends[bucket++]) {
		size_t length = ends[bucket] - start;
		const char *from = sorting->scratch + start * size;

		if (length <= FEW_ITEMS)
			sort_by_insertion(sorting, items + start * size, from, length);
		else
			sort_range(sorting, memcpy(items + start * size, from, length * size),
				   length);
	}
}

void sort_by_leading_key(void *items, size_t count, size_t size,
			 int (*compare)(const void *, const void *))
{
	if (count < 2)
		return;

	AUTO_FREE char *scratch = xcalloc_dense(count, size);

	sort_range(&(struct sorting){ size, compare, scratch }, items, count);
}

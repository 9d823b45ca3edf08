/* Pieces of output that are made once, since a timeline repeats a few stacks and names millions of
 * times. */
#pragma once

#include <stdio.h>

#include "base/map.h"

/* A zeroed one is empty. Its memory is bounded. */
struct text_cache {
	struct map pieces;
	size_t bytes;
};

struct piece {
	const char *bytes;
	size_t size;
};

typedef void piece_writer(FILE *out, uint64_t key, void *context);

void text_cache_deinit(struct text_cache *cache);
const struct piece *text_cache_add(struct text_cache *cache, uint64_t key, piece_writer *writer,
				   void *context);

/* What the writer makes of the key. It lasts until the next call. */
static inline const struct piece *text_cache_get(struct text_cache *cache, uint64_t key,
						 piece_writer *writer, void *context)
{
	return map_get_pointer(&cache->pieces, key) ?: text_cache_add(cache, key, writer, context);
}

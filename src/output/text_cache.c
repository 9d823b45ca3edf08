#include "output/text_cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text_stream.h"

enum {
	BYTES_MAX = 64 << 20,
	BYTES_BESIDE_A_PIECE = 64, /* the map's and the allocator's */
};

void text_cache_deinit(struct text_cache *cache)
{
	map_for_each(entry, &cache->pieces)
		free(entry->pointer);
	map_deinit(&cache->pieces);
	*cache = (struct text_cache){ 0 };
}

const struct piece *text_cache_add(struct text_cache *cache, uint64_t key, piece_writer *writer,
				   void *context)
{
	AUTO_FREE char *text = NULL;
	FILE *out = text_stream_open(&text);

	if (cache->bytes > BYTES_MAX)
		text_cache_deinit(cache);
	writer(out, key, context);
	fclose(out);

	size_t size = strlen(text);
	struct piece *piece = xcalloc(1, sizeof(*piece) + size);

	*piece = (struct piece){ memcpy(piece + 1, text, size), size };
	cache->bytes += size + BYTES_BESIDE_A_PIECE;
	map_put_pointer(&cache->pieces, key, piece);
	return piece;
}

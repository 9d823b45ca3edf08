#include "stacks/live_code.h"

#include "stacks/excerpts.h"
#include "stacks/space_private.h"

static void keep(void *context, const struct excerpt *excerpt)
{
	uint8_t **bytes = context;

	/* Code may end with its mapping, and the zeros in place of the rest match nothing. */
	if (excerpt->errnum || excerpt->missing_pages[0] & 1)
		*bytes = NULL;
	else
		memcpy(*bytes, excerpt->bytes, excerpt->size);
}

static bool fetch_code(const struct space *space, uint64_t start, uint8_t *bytes)
{
	struct excerpts excerpts = { keep, .context = &bytes };

	excerpts_ask(&excerpts, (struct excerpt){ space->pid, space->proc_id, start,
						  .size = UNWIND_CODE_BYTES });
	excerpts_finish(&excerpts);
	return bytes;
}

bool live_code_read(const struct space *space, struct live_code_cache *cache, uint64_t start,
		    uint8_t *bytes)
{
	if (!cache)
		return fetch_code(space, start, bytes);

	uint64_t key = hash_mix(hash_mix(space->layout->hash, space->pid), start) | 1;
	__auto_type entry = &cache->entries[key / 2 % ARRAY_SIZE(cache->entries)];

	if (entry->key != key)
		entry->key = fetch_code(space, start, entry->bytes) ? key : 0;
	memcpy(bytes, entry->bytes, sizeof(entry->bytes));
	return entry->key;
}

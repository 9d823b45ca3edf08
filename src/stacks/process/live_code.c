#include "stacks/process/live_code.h"

#include "base/units.h"
#include "stacks/process/excerpts.h"
#include "stacks/process/space_private.h"

/* How long a library that was seen in its place is taken to be there. */
#define STILL_LOADED_NS (10 * NS_PER_MS)

struct answer {
	uint8_t *bytes;
	enum outcome {
		OUTCOME_READ,
		OUTCOME_NOT_MAPPED,
		OUTCOME_UNREADABLE
	} outcome;
};

static void keep(void *context, const struct excerpt *excerpt)
{
	struct answer *answer = context;

	/* Code may end with its mapping, and the zeros in place of the rest match nothing. */
	if (excerpt->errnum)
		answer->outcome = OUTCOME_UNREADABLE;
	else if (excerpt->missing_pages[0] & 1)
		answer->outcome = OUTCOME_NOT_MAPPED;
	else
		memcpy(answer->bytes, excerpt->bytes, excerpt->size);
}

static enum outcome fetch(const struct space *space, uint64_t start, uint8_t *bytes, size_t size)
{
	struct answer answer = { bytes, OUTCOME_READ };
	struct excerpts excerpts = { keep, .context = &answer };

	excerpts_ask(&excerpts,
		     (struct excerpt){ space->pid, space->proc_id, start, .size = size });
	excerpts_finish(&excerpts);
	return answer.outcome;
}

static bool fetch_code(const struct space *space, uint64_t start, uint8_t *bytes)
{
	return fetch(space, start, bytes, UNWIND_CODE_BYTES) == OUTCOME_READ;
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

bool live_code_is_unloaded(struct space *space, const struct region *region)
{
	const struct elf_file *file = region->module->file;
	const GElf_Phdr *first = elf_file_segment(file, PT_LOAD);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint8_t header[sizeof(Elf64_Ehdr)];

	/* Programs stay, and so does the C library, which can be run as one. */
	if (file->header.e_type == ET_EXEC || elf_file_segment(file, PT_INTERP) || !first ||
	    first->p_offset)
		return false;
	if (space->seen_loaded.start == region->start &&
	    now_ns - space->seen_loaded.time_ns < STILL_LOADED_NS)
		return false;

	enum outcome outcome = fetch(space, region->bias + first->p_vaddr, header, sizeof(header));

	if (outcome == OUTCOME_NOT_MAPPED ||
	    (outcome == OUTCOME_READ && !bytes_match(file->image, 0, header, sizeof(header))))
		return true;
	space->seen_loaded.start = region->start;
	space->seen_loaded.time_ns = now_ns;
	return false;
}

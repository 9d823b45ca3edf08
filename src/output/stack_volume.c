#include "output/stack_volume.h"

#define BASE_BYTES (4ULL << 30)

enum {
	BYTES_PER_FILE_BYTE = 16384
};

/* Sums that could pass 64 bits are far past any limit, so they need not be exact. */
typedef double volume;

/* By stack_id: its names, each with a separator. The caller frees the array. */
static uint64_t *spelled_sizes(const struct catalog *catalog)
{
	struct catalog_counts counts = catalog_counts(catalog);
	AUTO_FREE uint32_t *lengths = xcalloc(counts.strings, sizeof(*lengths));
	uint64_t *sizes = xcalloc(counts.stacks, sizeof(*sizes));

	for (string_id id = 1; id < counts.strings; id++)
		lengths[id] = strlen(catalog_string(catalog, id));
	for (stack_id id = 1; id < counts.stacks; id++) {
		struct stack stack = catalog_stack(catalog, id);

		sizes[id] = sizes[stack.caller] +
			    lengths[catalog_frame(catalog, stack.frame)->name] + 1;
	}
	return sizes;
}

static struct error *check(volume bytes, const struct recording *recording)
{
	uint64_t limit = BASE_BYTES + BYTES_PER_FILE_BYTE * recording->file_bytes;

	if (bytes <= (volume)limit)
		return NULL;
	return error_new("cannot write the stacks: spelled out, they take more than the limit of "
			 "%s for %s of input. Select fewer with --time, --tid or --comm",
			 format_size(limit).text, format_size(recording->file_bytes).text);
}

struct error *check_profile_volume(const struct profile *profile, const struct recording *recording)
{
	AUTO_FREE uint64_t *sizes = spelled_sizes(recording->catalog);
	volume bytes = 0;

	vec_for_each(entry, &profile->entries)
		bytes += (volume)(sizes[entry->key.stack] + sizes[entry->key.waker_stack]);
	return check(bytes, recording);
}

struct error *check_timeline_volume(const struct timeline *timeline)
{
	AUTO_FREE uint64_t *sizes = spelled_sizes(timeline->recording.catalog);
	volume bytes = 0;

	vec_for_each(lane, &timeline->lanes) {
		vec_for_each(wait, &lane->waits)
			bytes += (volume)(sizes[wait->waiter->cause.stack] +
					  sizes[wait->waker->stack]);
		vec_for_each(sample, &lane->samples)
			bytes += (volume)sizes[sample->stack];
	}
	return check(bytes, &timeline->recording);
}

#include "stacks/process/space_memory.h"

#include <errno.h>
#include <sys/param.h>

#include "stacks/process/excerpts.h"
#include "stacks/process/space_private.h"

enum {
	PAGES_KEPT = 4096,
	PAGE_WORDS = EXCERPT_PAGE / 8
};

struct page {
	bool is_present;
	bool is_unconfirmed;
	uint64_t used[PAGE_WORDS / 64]; /* a bit for each word that was read since confirm() */
	uint8_t bytes[EXCERPT_PAGE];
};

struct copy {
	void *bytes;
	int errnum;
};

static void keep_copy(void *context, const struct excerpt *excerpt)
{
	struct copy *copy = context;
	size_t pages = (excerpt->address % EXCERPT_PAGE + excerpt->size) / EXCERPT_PAGE;

	copy->errnum = excerpt->errnum;
	if (excerpt->errnum)
		return;
	memcpy(copy->bytes, excerpt->bytes, excerpt->size);
	for (size_t word = 0; word <= pages / 64; word++)
		if (excerpt->missing_pages[word])
			copy->errnum = EFAULT;
}

int space_read(const struct space *space, uint64_t address, void *bytes, size_t size)
{
	struct copy copy = { .bytes = bytes };
	struct excerpts excerpts = { .take = keep_copy, .context = &copy };

	excerpts_ask(&excerpts, (struct excerpt){ .pid = space->proc.pid,
						  .tid = space->proc.id,
						  .address = address,
						  .size = size });
	excerpts_finish(&excerpts);
	return copy.errnum;
}

bool space_read_code(const struct space *space, uint64_t start, bool may_be_cached, uint8_t *bytes)
{
	uint64_t key = hash_mix(hash_mix(space->layout->hash, space->proc.pid), start) | 1;
	__auto_type entry =
		&space->spaces->live_code[key / 2 % ARRAY_SIZE(space->spaces->live_code)];

	if (may_be_cached && entry->key == key)
		return memcpy(bytes, entry->bytes, SPACE_CODE_BYTES);

	int errnum = space_read(space, start, bytes, SPACE_CODE_BYTES);

	/* Code may end with its mapping, and the zeros in place of the rest match nothing. */
	if (errnum && (errnum != EFAULT || space_read(space, start, bytes, 1)))
		return false;
	if (may_be_cached) {
		entry->key = key;
		memcpy(entry->bytes, bytes, SPACE_CODE_BYTES);
	}
	return true;
}

static struct page *page_of(struct space_memory *memory, uint64_t number)
{
	struct page *page = map_get_pointer(&memory->pages, number);

	if (page || memory->has_failed)
		return page;
	if (memory->pages.count >= PAGES_KEPT)
		space_memory_deinit(memory);
	page = xcalloc(1, sizeof(*page));

	int errnum = space_read(memory->space, number * EXCERPT_PAGE, page->bytes, EXCERPT_PAGE);

	page->is_present = !errnum;
	memory->has_failed = errnum && errnum != EFAULT;
	map_put_pointer(&memory->pages, number, page);
	return page;
}

static bool read_pages(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	struct space_memory *kept = (struct space_memory *)memory;

	for (size_t done = 0, part; done < size; done += part) {
		uint64_t at = address + done, offset = at % EXCERPT_PAGE;
		struct page *page = page_of(kept, at / EXCERPT_PAGE);

		if (!page || !page->is_present)
			return false;
		part = MIN(size - done, EXCERPT_PAGE - offset);
		memcpy((uint8_t *)bytes + done, page->bytes + offset, part);
		if (!page->is_unconfirmed)
			vec_push(&kept->unconfirmed, at / EXCERPT_PAGE);
		page->is_unconfirmed = true;
		for (size_t word = offset / 8; word < howmany(offset + part, 8); word++)
			page->used[word / 64] |= 1ULL << word % 64;
	}
	return true;
}

static void compare_page(void *context, const struct excerpt *excerpt)
{
	const struct page *page = excerpt->subject;
	bool *is_same = context;

	*is_same = *is_same && excerpt_is_whole(excerpt);
	for (size_t word = 0; *is_same && word < PAGE_WORDS; word++)
		if (page->used[word / 64] >> word % 64 & 1)
			*is_same = !memcmp(page->bytes + 8 * word, excerpt->bytes + 8 * word, 8);
}

static bool confirm(struct memory *memory)
{
	struct space_memory *kept = (struct space_memory *)memory;
	bool is_same = true;
	struct excerpts excerpts = { .take = compare_page, .context = &is_same };

	vec_for_each(number, &kept->unconfirmed)
		excerpts_ask(&excerpts,
			     (struct excerpt){ .pid = kept->space->proc.pid,
					       .tid = kept->space->proc.id,
					       .address = *number * EXCERPT_PAGE,
					       .size = EXCERPT_PAGE,
					       .subject = map_get_pointer(&kept->pages, *number) });
	excerpts_finish(&excerpts);
	vec_for_each(number, &kept->unconfirmed) {
		struct page *page = map_get_pointer(&kept->pages, *number);

		page->is_unconfirmed = false;
		memset(page->used, 0, sizeof(page->used));
	}
	kept->unconfirmed.count = 0;
	if (!is_same)
		space_memory_deinit(kept);
	return is_same;
}

static void refresh(struct memory *memory, uint64_t address, size_t size)
{
	struct space_memory *kept = (struct space_memory *)memory;
	uint64_t before = 0, now = 0;

	if (read_pages(memory, address, &before, size) &&
	    !space_read(kept->space, address, &now, size) && now != before)
		space_memory_deinit(kept);
}

void space_memory_init(struct space_memory *memory, const struct space *space)
{
	*memory = (struct space_memory){
		.memory = { .read = read_pages, .refresh = refresh, .confirm = confirm },
		.space = space
	};
}

void space_memory_deinit(struct space_memory *memory)
{
	map_for_each(entry, &memory->pages)
		free(entry->pointer);
	map_deinit(&memory->pages);
	vec_deinit(&memory->unconfirmed);
}

#include "stacks/perf_map.h"

#include <ctype.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "base/vec.h"
#include "stacks/bytes.h"

enum {
	CHUNK_SIZE = 64 * 1024, /* also the longest line */
	READ_PER_UPDATE_LIMIT = 64 << 20,
	MEMORY_LIMIT = 128 << 20,
	WITNESS_SIZE = 256,
	CODE_SIZE_LIMIT = 1 << 30,
};

#define FILE_SIZE_LIMIT (4ULL << 30)

struct entry {
	uint64_t start;
	uint32_t size;
	uint32_t order; /* its line's place in the file */
	char *name;
};

struct perf_map {
	VEC(struct entry) entries;
	size_t settled_count; /* these are sorted, and do not overlap */
	size_t memory_bytes;
	uint32_t line_count;
	struct stat status;
	uint64_t consumed; /* bytes of whole lines */
	uint64_t witness;  /* a hash of the first and last of those, to notice a rewrite */
	bool in_long_line, unfinished, overflowed;
};

struct perf_map *perf_map_create(void)
{
	return xcalloc(1, sizeof(struct perf_map));
}

static void forget_all(struct perf_map *map)
{
	vec_for_each(entry, &map->entries)
		free(entry->name);
	vec_deinit(&map->entries);
	*map = (struct perf_map){ 0 };
}

void perf_map_destroy(struct perf_map *map)
{
	if (map)
		forget_all(map);
	free(map);
}

bool perf_map_overflowed(const struct perf_map *map)
{
	return map->overflowed;
}

static size_t memory_of(const struct entry *entry)
{
	return 2 * sizeof(*entry) + strlen(entry->name);
}

static void drop(struct perf_map *map, struct entry *entry)
{
	map->memory_bytes -= memory_of(entry);
	free(entry->name);
}

static int compare_entries(const void *a, const void *b)
{
	const struct entry *left = a, *right = b;

	return left->start != right->start ? COMPARE(left->start, right->start)
					   : COMPARE(left->order, right->order);
}

/* A binary heap with the latest line on top. */
typedef VEC(struct entry) entry_heap;

static void heap_push(entry_heap *heap, const struct entry *entry)
{
	size_t at = heap->count;

	vec_add(heap);
	for (; at && heap->items[(at - 1) / 2].order < entry->order; at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = *entry;
}

static void heap_pop(entry_heap *heap)
{
	struct entry *items = heap->items, moved = items[--heap->count];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count && items[child + 1].order > items[child].order;
		if (items[child].order < moved.order)
			break;
		items[at] = items[child];
	}
	items[at] = moved;
}

static bool covers(const struct entry *entry, uint64_t address)
{
	return address - entry->start < entry->size;
}

/* Drops every entry that a later one overlaps, even if that one was overlapped in its turn. */
static void settle(struct perf_map *map)
{
	struct entry *items = map->entries.items;
	entry_heap begun = { 0 };
	size_t kept = 0;

	if (map->settled_count == map->entries.count)
		return;
	vec_sort(&map->entries, compare_entries);
	vec_for_each(entry, &map->entries) {
		while (begun.count && !covers(&begun.items[0], entry->start))
			heap_pop(&begun);
		heap_push(&begun, entry);
		if (kept && covers(&items[kept - 1], entry->start) &&
		    items[kept - 1].order < entry->order)
			drop(map, &items[--kept]);
		if (begun.items[0].order == entry->order)
			items[kept++] = *entry;
		else
			drop(map, entry);
	}
	map->settled_count = map->entries.count = kept;
	vec_deinit(&begun);
}

static bool take_hex(const char **at, uint64_t *value)
{
	const char *start = *at + strspn(*at, " \t");
	char *end;

	if (!isxdigit((unsigned char)*start))
		return false;
	*value = strtoull(start, &end, 16);
	*at = end;
	return *end == ' ' || *end == '\t';
}

static void add_line(struct perf_map *map, const char *line)
{
	uint64_t start, size;

	if (strncmp(line, "\xef\xbb\xbf", 3) == 0)
		line += 3;
	if (!take_hex(&line, &start) || !take_hex(&line, &size) || !size ||
	    size > CODE_SIZE_LIMIT || start + size < start)
		return;
	line += strspn(line, " \t");

	size_t length = strlen(line);

	while (length && isspace((unsigned char)line[length - 1]))
		length--;
	if (!length)
		return;
	if (map->memory_bytes > MEMORY_LIMIT) {
		map->overflowed = true;
		return;
	}

	struct entry entry = { start, size, map->line_count++,
			       xstrndup(line, MIN(length, NAME_LENGTH_LIMIT)) };

	map->memory_bytes += memory_of(&entry);
	vec_push(&map->entries, entry);
}

/* Returns how many bytes are done with. The chunk has room for one more. */
static size_t add_lines(struct perf_map *map, char *chunk, size_t size)
{
	char *line = chunk;

	for (char *end; (end = memchr(line, '\n', chunk + size - line)); line = end + 1) {
		*end = '\0';
		if (!map->in_long_line)
			add_line(map, line);
		map->in_long_line = false;
	}
	if (line == chunk && size == CHUNK_SIZE) {
		map->in_long_line = true;
		return size;
	}
	return line - chunk;
}

static uint64_t witness_of(int fd, uint64_t consumed)
{
	char first[WITNESS_SIZE] = { 0 }, last[WITNESS_SIZE] = { 0 };
	size_t size = MIN(consumed, WITNESS_SIZE);

	if (pread(fd, first, size, 0) < 0 || pread(fd, last, size, (off_t)(consumed - size)) < 0)
		return 0;
	return hash_bytes(hash_bytes(0, first, size), last, size);
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* A last line without its end may still be growing, so it counts only once the file has been seen
 * at rest, and is read again if more comes. */
static void read_new_lines(struct perf_map *map, int fd, bool at_rest)
{
	AUTO_FREE char *chunk = xreallocarray(NULL, CHUNK_SIZE + 1, 1);
	uint64_t limit = map->consumed + READ_PER_UPDATE_LIMIT;

	map->unfinished = false;
	for (ssize_t size; (size = pread(fd, chunk, CHUNK_SIZE, (off_t)map->consumed)) > 0;) {
		size_t done = add_lines(map, chunk, size);

		map->consumed += done;
		if (!done && at_rest && !map->in_long_line) {
			chunk[size] = '\0';
			add_line(map, chunk);
			return;
		}
		if (!done || map->consumed >= limit) {
			map->unfinished = true;
			return;
		}
	}
}

bool perf_map_update(struct perf_map *map, int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return false;
	if ((uint64_t)status.st_size > FILE_SIZE_LIMIT) {
		map->overflowed = true;
		return false;
	}

	bool at_rest = is_unchanged(&status, &map->status);

	if (at_rest && !map->unfinished)
		return false;

	bool rewritten = map->consumed && (status.st_ino != map->status.st_ino ||
					   (!at_rest && status.st_size <= map->status.st_size) ||
					   witness_of(fd, map->consumed) != map->witness);

	if (rewritten)
		forget_all(map);

	uint32_t lines_before = map->line_count;

	map->status = status;
	read_new_lines(map, fd, at_rest);
	map->witness = witness_of(fd, map->consumed);
	if (map->entries.count > 2 * map->settled_count)
		settle(map);
	return rewritten || map->line_count != lines_before;
}

const char *perf_map_find(struct perf_map *map, uint64_t address)
{
	settle(map);
	for (size_t low = 0, high = map->entries.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		const struct entry *entry = &map->entries.items[middle];

		if (address < entry->start)
			high = middle;
		else if (!covers(entry, address))
			low = middle + 1;
		else
			return entry->name;
	}
	return NULL;
}

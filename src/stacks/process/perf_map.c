#include "stacks/process/perf_map.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/map.h"
#include "stacks/helper/io.h"
#include "stacks/process/jit_names.h"

enum {
	CHUNK_SIZE = 64 * 1024, /* also the longest line */
	READ_PER_UPDATE_LIMIT = 64 << 20,
	WRITER_BUFFER_SIZE = 4096,
	WITNESS_SIZE = 256,
	CODE_SIZE_LIMIT = 1 << 30,
};

#define FILE_SIZE_LIMIT (4ULL << 30)

struct perf_map {
	struct jit_names names;
	/* Of code that took other code's place since the last checkpoint, and in the span before.
	 */
	struct jit_names replacing[2];
	bool is_followed; /* what is read now was written during the recording */
	struct stat status;
	uint64_t consumed; /* bytes of whole lines */
	uint64_t witness;  /* a hash of the first and last of those, to notice a rewrite */
	enum {
		READ_ALL,
		READ_ALL_WHOLE_LINES,
		READ_PART
	} progress;
	bool in_long_line, too_large;
};

struct perf_map *perf_map_create(void)
{
	return xcalloc(1, sizeof(struct perf_map));
}

static void forget_all(struct perf_map *map)
{
	jit_names_deinit(&map->names);
	jit_names_deinit(&map->replacing[0]);
	jit_names_deinit(&map->replacing[1]);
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
	return map->too_large || map->names.overflowed;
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
	length = MIN(length, NAME_LENGTH_LIMIT);
	if (!length)
		return;
	if (map->is_followed && jit_names_replace(&map->names, start, size, line, length))
		jit_names_add(&map->replacing[0], start, size, "", 0);
	jit_names_add(&map->names, start, size, line, length);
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

	if (io_read(fd, first, size, 0) < 0 || io_read(fd, last, size, consumed - size) < 0)
		return 0;
	return hash_bytes(hash_bytes(0, first, size), last, size);
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* A last line without its end may still be growing, so it counts only once the file has been seen
 * at rest, and is read again if more comes. A buffered writer rests in the middle of a line. */
static void read_new_lines(struct perf_map *map, int fd, bool at_rest)
{
	AUTO_FREE char *chunk = xreallocarray(NULL, CHUNK_SIZE + 1, 1);
	uint64_t limit = map->consumed + READ_PER_UPDATE_LIMIT;

	map->progress = READ_ALL;
	for (ssize_t size; (size = io_read(fd, chunk, CHUNK_SIZE, map->consumed));) {
		if (size < 0 || map->consumed >= limit) {
			map->progress = READ_PART;
			return;
		}

		size_t done = add_lines(map, chunk, size);

		map->consumed += done;
		if (done)
			continue;
		chunk[size] = '\0';
		if (!at_rest)
			map->progress = READ_ALL_WHOLE_LINES;
		else if (!map->in_long_line && (map->consumed + size) % WRITER_BUFFER_SIZE)
			add_line(map, chunk);
		return;
	}
}

bool perf_map_update(struct perf_map *map, int fd)
{
	struct stat status;

	if (!io_status(fd, "", &status))
		return false;
	if ((uint64_t)status.st_size > FILE_SIZE_LIMIT) {
		bool had_names = map->names.added_count;

		/* The lines that go unread may replace any of them. */
		forget_all(map);
		map->too_large = true;
		return had_names;
	}

	bool at_rest = is_unchanged(&status, &map->status);

	if (at_rest && map->progress == READ_ALL)
		return false;

	bool rewritten = map->consumed && (status.st_ino != map->status.st_ino ||
					   (!at_rest && status.st_size <= map->status.st_size) ||
					   witness_of(fd, map->consumed) != map->witness);

	if (rewritten)
		forget_all(map);

	uint32_t count_before = map->names.added_count;
	bool was_behind = map->progress == READ_PART;

	map->status = status;
	read_new_lines(map, fd, at_rest);
	map->is_followed |= map->progress != READ_PART;
	map->witness = witness_of(fd, map->consumed);
	return rewritten || was_behind || map->names.added_count != count_before;
}

const char *perf_map_find(struct perf_map *map, uint64_t address)
{
	return map->progress == READ_PART ? NULL : jit_names_find(&map->names, address);
}

bool perf_map_is_in_doubt(struct perf_map *map, uint64_t address)
{
	return jit_names_find(&map->replacing[0], address) ||
	       jit_names_find(&map->replacing[1], address);
}

bool perf_map_checkpoint(struct perf_map *map)
{
	bool ends_doubts = map->replacing[1].added_count;

	jit_names_deinit(&map->replacing[1]);
	map->replacing[1] = map->replacing[0];
	map->replacing[0] = (struct jit_names){ 0 };
	return ends_doubts;
}

#include "stacks/elf/debug_files.h"

#include <lzma.h>
#include <sys/param.h>
#include <zlib.h>

enum {
	EMBEDDED_SIZE_LIMIT = 64 << 20,
	LZMA_MEMORY_LIMIT = 128 << 20
};

struct elf_file *debug_file_at(const struct debug_search *search, enum debug_place place,
			       const char *name, const char *build_id)
{
	AUTO_CLOSE_ELF struct elf_file *file = *build_id ? search->open(place, name) : NULL;

	return file && strcmp(file->build_id, build_id) == 0 ? TAKE(file) : NULL;
}

struct elf_file *debug_file_by_build_id(const struct debug_search *search, const char *build_id)
{
	if (!is_build_id(build_id))
		return NULL;

	AUTO_FREE char *path =
		xasprintf(DEBUG_SYSTEM_FOLDER "/.build-id/%.2s/%s.debug", build_id, build_id + 2);

	return debug_file_at(search, DEBUG_OFFERED, build_id, build_id)
		       ?: debug_file_at(search, DEBUG_IN_ROOT, path, build_id)
		       ?: debug_file_at(search, DEBUG_IN_SYSTEM, path, build_id);
}

static bool belongs_to(const struct elf_file *candidate, const struct elf_file *file, uint32_t crc)
{
	if (candidate->status.st_ino == file->status.st_ino &&
	    candidate->status.st_dev == file->status.st_dev)
		return false;
	if (*file->build_id && *candidate->build_id)
		return strcmp(file->build_id, candidate->build_id) == 0;
	return crc32_z(0, candidate->image.data, candidate->image.size) == crc;
}

static struct elf_file *follow_link(const struct debug_search *search, const struct elf_file *file,
				    const char *path)
{
	static const char *const places[][2] = { { "", "" },
						 { "", ".debug/" },
						 { DEBUG_SYSTEM_FOLDER, "" } };
	struct bytes link = elf_file_section_bytes(file, ".gnu_debuglink");
	AUTO_FREE char *name = bytes_string(link, 0);
	uint32_t crc = bytes_number(link, roundup(strlen(name) + 1, 4), 4);
	int folder_length = (int)(basename(path) - path);

	for (size_t i = 0; i < ARRAY_SIZE(places) && *name && !strchr(name, '/'); i++) {
		AUTO_FREE char *place = xasprintf("%s%.*s%s%s", places[i][0], folder_length, path,
						  places[i][1], name);
		AUTO_CLOSE_ELF struct elf_file *candidate = search->open(DEBUG_IN_ROOT, place);

		if (candidate && belongs_to(candidate, file, crc))
			return TAKE(candidate);
	}
	return NULL;
}

struct elf_file *debug_file_find(const struct debug_search *search, const struct elf_file *file,
				 const char *path)
{
	return debug_file_by_build_id(search, file->build_id) ?: follow_link(search, file, path);
}

struct elf_file *debug_file_embedded(const struct elf_file *file)
{
	struct bytes packed = elf_file_section_bytes(file, ".gnu_debugdata");
	lzma_stream stream = { .next_in = packed.data, .avail_in = packed.size };
	AUTO_FREE uint8_t *image = NULL;

	if (!packed.size)
		return NULL;

	lzma_ret status = lzma_stream_decoder(&stream, LZMA_MEMORY_LIMIT, 0);

	for (size_t capacity = 1 << 16; status == LZMA_OK && capacity <= EMBEDDED_SIZE_LIMIT;
	     capacity *= 2) {
		image = xreallocarray(image, capacity, 1);
		stream.next_out = image + stream.total_out;
		stream.avail_out = capacity - stream.total_out;
		status = lzma_code(&stream, LZMA_FINISH);
	}

	size_t size = stream.total_out;

	lzma_end(&stream);
	return status == LZMA_STREAM_END ? elf_file_adopt(TAKE(image), size) : NULL;
}

#include "stacks/archive.h"

#include <errno.h>
#include <fts.h>
#include <unistd.h>

#include "base/units.h"
#include "stacks/elf/debug_info.h"
#include "stacks/files/binary.h"

/* The maps are by a hash of the build id. */
struct archive {
	struct parser *parser;
	struct map offered, offered_worth; /* paths; enum worth */
	struct map binaries;
	struct notes notes;
	struct name_pool names;
};

enum worth {
	WORTH_STRIPPED = 1,
	WORTH_SYMBOLS,
	WORTH_DEBUG_INFO
};

static void give_note(void *context, const char *text)
{
	(void)context;
	notice("%s", text);
}

struct archive *archive_create(void)
{
	struct archive *archive = xcalloc(1, sizeof(*archive));

	archive->notes.give = give_note;
	archive->parser = parser_create(&(struct parser_options){ .memory_bytes = 16ULL << 30,
								  .inflated_bytes = 4ULL << 30,
								  .file_ns = 120 * NS_PER_S,
								  .is_patient = true,
								  .offered = &archive->offered,
								  .notes = &archive->notes });
	return archive;
}

void archive_destroy(struct archive *archive)
{
	if (!archive)
		return;
	map_for_each(entry, &archive->binaries)
		binary_destroy(entry->pointer);
	map_for_each(entry, &archive->offered)
		free(entry->pointer);
	parser_destroy(archive->parser);
	map_deinit(&archive->binaries);
	map_deinit(&archive->offered);
	map_deinit(&archive->offered_worth);
	map_deinit(&archive->notes.given);
	name_pool_deinit(&archive->names);
	free(archive);
}

static void worth_job(struct module_file *module, struct bytes request, struct message *reply)
{
	GElf_Shdr header;
	uint8_t worth =
		elf_file_section(module->file, ".symtab", &header) ? WORTH_SYMBOLS : WORTH_STRIPPED;

	(void)request;
	if (debug_info_is_in(module->file))
		worth = WORTH_DEBUG_INFO;
	MESSAGE_ADD(reply, worth);
}

static bool offer_file(struct archive *archive, const char *path)
{
	struct binary *binary = binary_create(archive->parser, path, root_find(NULL, path), "");
	uint64_t worth =
		bytes_number(binary_ask(binary, NULL, worth_job, (struct bytes){ 0 }), 0, 1);
	uint64_t key = hash_string(binary->build_id);
	bool has_build_id = *binary->build_id;

	if (has_build_id && worth > map_get(&archive->offered_worth, key)) {
		map_put(&archive->offered_worth, key, worth);
		free(map_get_pointer(&archive->offered, key));
		map_put_pointer(&archive->offered, key, xstrdup(path));
	}
	binary_destroy(binary);
	parser_tidy_up(archive->parser);
	return has_build_id;
}

struct error *archive_add(struct archive *archive, const char *path)
{
	char *paths[] = { (char *)path, NULL };
	FTS *tree = access(path, R_OK)
			    ? NULL
			    : fts_open(paths, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	bool any = false;

	if (!tree)
		return error_os(errno, "cannot read %s", path);
	for (const FTSENT *entry; (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			any |= offer_file(archive, entry->fts_path);
		else if (entry->fts_info == FTS_DNR)
			notice("cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
	}
	fts_close(tree);
	if (!any)
		notice("%s holds no ELF file with a build id", path);
	return NULL;
}

size_t archive_locate(struct archive *archive, const char *path, const char *build_id,
		      uint64_t file_offset, struct location *locations, size_t capacity)
{
	struct binary *binary = map_get_pointer(&archive->binaries, hash_string(build_id));

	if (!binary) {
		binary = binary_create(archive->parser, path, -1, build_id);
		map_put_pointer(&archive->binaries, hash_string(build_id), binary);
	}
	name_pool_clear(&archive->names);
	if (!binary->is_elf)
		return 0;
	return binary_locate(binary, NULL, file_offset, &archive->names, locations, capacity);
}

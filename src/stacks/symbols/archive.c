#include "stacks/symbols/archive.h"

#include <errno.h>
#include <fts.h>
#include <unistd.h>

#include "stacks/elf/debuginfod.h"
#include "stacks/symbols/debug_info.h"
#include "stacks/symbols/module_names.h"

#define INFLATED_SIZE_LIMIT (4ULL << 30)

struct archive {
	struct debug_search search;
	struct map offered_worth; /* debug_search_key() -> enum worth */
	struct map modules;       /* debug_search_key() -> struct module_file */
	struct map notes_given;
	struct name_pool names;
};

enum worth {
	WORTH_STRIPPED = 1,
	WORTH_SYMBOLS,
	WORTH_DEBUG_INFO
};

static void give_note(void *context, const char *text)
{
	struct archive *archive = context;
	uint64_t key = hash_bytes(0, text, strlen(text));

	if (!map_get(&archive->notes_given, key))
		notice("%s", text);
	map_put(&archive->notes_given, key, true);
}

struct archive *archive_create(void)
{
	struct archive *archive = xcalloc(1, sizeof(*archive));

	archive->search = (struct debug_search){ .debuginfod = debuginfod_create(0),
						 .inflated_size_limit = INFLATED_SIZE_LIMIT,
						 .note = give_note,
						 .context = archive };
	return archive;
}

void archive_destroy(struct archive *archive)
{
	if (!archive)
		return;
	map_for_each(entry, &archive->modules)
		module_destroy(entry->pointer);
	map_for_each(entry, &archive->search.offered)
		free(entry->pointer);
	map_deinit(&archive->modules);
	map_deinit(&archive->search.offered);
	map_deinit(&archive->offered_worth);
	map_deinit(&archive->notes_given);
	name_pool_deinit(&archive->names);
	debuginfod_destroy(archive->search.debuginfod);
	free(archive);
}

static enum worth worth_of(const struct elf_file *file)
{
	GElf_Shdr header;

	if (debug_info_is_in(file))
		return WORTH_DEBUG_INFO;
	return elf_file_section(file, ".symtab", &header) ? WORTH_SYMBOLS : WORTH_STRIPPED;
}

static bool offer_file(struct archive *archive, const char *path)
{
	AUTO_CLOSE int fd = root_open(NULL, path);
	AUTO_CLOSE_ELF struct elf_file *file = elf_file_open(fd);

	if (!file || !*file->build_id)
		return false;

	uint64_t key = debug_search_key(file->build_id);

	if (worth_of(file) > map_get(&archive->offered_worth, key)) {
		map_put(&archive->offered_worth, key, worth_of(file));
		free(map_get_pointer(&archive->search.offered, key));
		map_put_pointer(&archive->search.offered, key, xstrdup(path));
	}
	return true;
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

static struct module_file *find_module(struct archive *archive, const char *path,
				       const char *build_id)
{
	uint64_t key = debug_search_key(build_id);
	struct module_file *module = map_get_pointer(&archive->modules, key);

	if (module)
		return module;

	/* With the binary itself, the module goes on to look for its debug file. */
	struct elf_file *file = debug_file_at(NULL, path, build_id);

	if (!file)
		file = debug_file_by_build_id(&archive->search, NULL, build_id);
	if (!file)
		file = debug_file_fetch(&archive->search, build_id);
	module = module_create(path, build_id, file, &archive->search);
	map_put_pointer(&archive->modules, key, module);
	return module;
}

size_t archive_locate(struct archive *archive, const char *path, const char *build_id,
		      uint64_t file_offset, struct location *locations, size_t capacity)
{
	struct module_file *module = find_module(archive, path, build_id);

	name_pool_clear(&archive->names);
	if (!module->file)
		return 0;
	return module_locate(module, NULL, file_offset, &archive->names, locations, capacity);
}

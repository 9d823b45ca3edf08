#include "probe/libraries.h"

#include <unistd.h>

#include "stacks/elf/elf_file.h"
#include "stacks/process/root.h"

#define DEFAULT_FOLDERS "/lib64:/usr/lib64:/lib:/usr/lib:/usr/local/lib"

enum {
	LIBRARY_LIMIT = 1024,
	CACHE_SIZE_LIMIT = 4 << 20
};

struct loader {
	path_vec *paths;
	char *cache;
	size_t cache_size;
	char *program_rpath;
};

void path_vec_deinit(path_vec *paths)
{
	vec_for_each(path, paths)
		free(*path);
	vec_deinit(paths);
}

static struct elf_file *open_native(const char *path)
{
	AUTO_CLOSE int fd = root_open(NULL, path);
	AUTO_CLOSE_ELF struct elf_file *file = elf_file_open(fd);

	return file && elf_file_is_native(file) ? TAKE(file) : NULL;
}

static bool add_path(struct loader *loader, const char *path)
{
	AUTO_CLOSE_ELF struct elf_file *file = open_native(path);
	AUTO_FREE char *real = file ? realpath(path, NULL) : NULL;

	if (!real)
		return false;
	vec_for_each(known, loader->paths)
		if (strcmp(*known, real) == 0)
			return true;
	vec_push(loader->paths, TAKE(real));
	return true;
}

static bool add_from_folders(struct loader *loader, const char *folders, const char *name)
{
	AUTO_FREE char *copy = xstrdup(folders ? folders : "");
	char *rest = copy;

	for (const char *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = xasprintf("%s/%s", folder, name);

		if (*folder && add_path(loader, path))
			return true;
	}
	return false;
}

/* Every version of ld.so.cache ends in the libraries' paths, as C strings. */
static bool add_from_cache(struct loader *loader, const char *name)
{
	AUTO_FREE char *ending = xasprintf("/%s", name);
	const char *end = loader->cache + loader->cache_size;

	for (const char *at = loader->cache;
	     (at = memmem(at, end - at, ending, strlen(ending) + 1)); at++) {
		const char *before = memrchr(loader->cache, '\0', at - loader->cache);

		if (before && add_path(loader, before + 1))
			return true;
	}
	return false;
}

/* The folders of DT_RPATH or DT_RUNPATH, with $ORIGIN filled in. */
static char *search_path_of(const struct elf_file *file, int64_t tag, const char *path)
{
	static const char *const spellings[] = { "$ORIGIN", "${ORIGIN}" };
	char *folders = bytes_string(elf_file_dynamic_string(file, tag, 0), 0);
	int origin_length = (int)(basename(path) - path);

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		size_t done = 0;

		for (const char *at; (at = strstr(folders + done, spellings[i]));) {
			AUTO_FREE char *old = folders;

			done = at - old + origin_length;
			folders = xasprintf("%.*s%.*s%s", (int)(at - old), old, origin_length, path,
					    at + strlen(spellings[i]));
		}
	}
	return folders;
}

static void add_library(struct loader *loader, const char *name, const char *rpath,
			const char *runpath)
{
	if (strchr(name, '/')) {
		add_path(loader, name);
		return;
	}
	if (!*runpath && (add_from_folders(loader, rpath, name) ||
			  add_from_folders(loader, loader->program_rpath, name)))
		return;
	if (!add_from_folders(loader, getenv("LD_LIBRARY_PATH"), name) &&
	    !add_from_folders(loader, runpath, name) && !add_from_cache(loader, name))
		add_from_folders(loader, DEFAULT_FOLDERS, name);
}

static void add_needed(struct loader *loader, const char *path)
{
	AUTO_CLOSE_ELF struct elf_file *file = open_native(path);

	if (!file)
		return;

	AUTO_FREE char *rpath = search_path_of(file, DT_RPATH, path);
	AUTO_FREE char *runpath = search_path_of(file, DT_RUNPATH, path);

	if (!loader->program_rpath)
		loader->program_rpath = xstrdup(rpath);
	for (size_t i = 0; i < LIBRARY_LIMIT; i++) {
		AUTO_FREE char *name = bytes_string(elf_file_dynamic_string(file, DT_NEEDED, i), 0);

		if (!*name)
			break;
		add_library(loader, name, rpath, runpath);
	}
}

static void add_preloaded(struct loader *loader)
{
	const char *variable = getenv("LD_PRELOAD");
	AUTO_FREE char *names = xstrdup(variable ? variable : "");
	char *rest = names;

	for (const char *name; (name = strsep(&rest, ": "));)
		if (*name)
			add_library(loader, name, "", "");
}

void libraries_of_program(const char *program, path_vec *paths)
{
	struct loader loader = { .paths = paths,
				 .cache = xreallocarray(NULL, CACHE_SIZE_LIMIT, 1) };
	AUTO_CLOSE int cache_fd = root_open(NULL, "/etc/ld.so.cache");
	ssize_t size = cache_fd < 0 ? 0 : read(cache_fd, loader.cache, CACHE_SIZE_LIMIT);

	loader.cache_size = size < 0 ? 0 : size;
	if (strchr(program, '/') ? add_path(&loader, program)
				 : add_from_folders(&loader, getenv("PATH"), program))
		add_preloaded(&loader);
	for (size_t i = 0; i < paths->count && i < LIBRARY_LIMIT; i++)
		add_needed(&loader, paths->items[i]);
	free(loader.cache);
	free(loader.program_rpath);
}

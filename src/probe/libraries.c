#include "probe/libraries.h"

#include <fcntl.h>
#include <unistd.h>

#include "stacks/unwind/arch.h"

#define DEFAULT_FOLDERS "/lib64:/usr/lib64:/lib:/usr/lib:/usr/local/lib"

enum {
	LIBRARY_LIMIT = 1024,
	CACHE_SIZE_LIMIT = 4 << 20
};

struct loader {
	struct parser *parser;
	binary_vec *binaries;
	char *cache;
	size_t cache_size;
	char *program_rpath;
};

static bool add_path(struct loader *loader, const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);

	if (!real)
		return false;
	vec_for_each(known, loader->binaries)
		if (strcmp((*known)->path, real) == 0)
			return true;

	struct binary *binary = binary_create(loader->parser, real, root_find(NULL, real), "");
	bool is_native = binary->header.e_machine == ARCH_MACHINE &&
			 binary->header.e_ident[EI_CLASS] == ELFCLASS64;

	if (is_native)
		vec_push(loader->binaries, binary);
	else
		binary_destroy(binary);
	return is_native;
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

static void dynamic_job(struct module_file *module, struct bytes request, struct message *reply)
{
	AUTO_FREE char *text = bytes_string(
		elf_file_dynamic_string(module->file, (int64_t)bytes_number(request, 0, 8),
					bytes_number(request, 8, 8)),
		0);

	message_add_string(reply, text);
}

static char *dynamic_string(struct binary *binary, int64_t tag, size_t index)
{
	uint64_t request[] = { tag, index };

	return bytes_string(binary_ask(binary, NULL, dynamic_job, BYTES_OF(request)), 0);
}

/* The folders of DT_RPATH or DT_RUNPATH, with $ORIGIN filled in. */
static char *search_path_of(struct binary *binary, int64_t tag)
{
	static const char *const spellings[] = { "$ORIGIN", "${ORIGIN}" };
	const char *path = binary->path;
	char *folders = dynamic_string(binary, tag, 0);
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

static void add_needed(struct loader *loader, struct binary *binary)
{
	AUTO_FREE char *rpath = search_path_of(binary, DT_RPATH);
	AUTO_FREE char *runpath = search_path_of(binary, DT_RUNPATH);

	if (!loader->program_rpath)
		loader->program_rpath = xstrdup(rpath);
	for (size_t i = 0; i < LIBRARY_LIMIT; i++) {
		AUTO_FREE char *name = dynamic_string(binary, DT_NEEDED, i);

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

void libraries_of_program(struct parser *parser, const char *program, binary_vec *binaries)
{
	struct loader loader = { .parser = parser,
				 .binaries = binaries,
				 .cache = xreallocarray(NULL, CACHE_SIZE_LIMIT, 1) };
	AUTO_CLOSE int cache_fd = open("/etc/ld.so.cache", O_RDONLY | O_CLOEXEC);
	ssize_t size = cache_fd < 0 ? 0 : read(cache_fd, loader.cache, CACHE_SIZE_LIMIT);

	loader.cache_size = size < 0 ? 0 : size;
	if (strchr(program, '/') ? add_path(&loader, program)
				 : add_from_folders(&loader, getenv("PATH"), program))
		add_preloaded(&loader);
	for (size_t i = 0; i < binaries->count && i < LIBRARY_LIMIT; i++)
		add_needed(&loader, binaries->items[i]);
	free(loader.cache);
	free(loader.program_rpath);
}

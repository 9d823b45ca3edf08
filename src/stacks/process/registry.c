#include "stacks/process/registry.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "stacks/process/proc.h"

/* A program that runs again and again is parsed once. But a module keeps its file, and the file
 * system, busy. */
#define IDLE_LIMIT_NS (5 * NS_PER_S)

enum {
	IDLE_MODULES_LIMIT = 128
};

enum key {
	KEY_BUILD_ID,
	KEY_INODE
};

static void forget_keys(struct registry *registry, struct module_file *module)
{
	for (size_t i = 0; i < ARRAY_SIZE(module->keys); i++)
		if (map_get_pointer(&registry->by_key, module->keys[i]) == module)
			map_remove(&registry->by_key, module->keys[i]);
}

void registry_deinit(struct registry *registry)
{
	vec_for_each(module, &registry->modules)
		module_destroy(*module);
	vec_deinit(&registry->modules);
	map_deinit(&registry->by_key);
	roots_deinit(&registry->roots);
}

void registry_tidy(struct registry *registry)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	size_t idle_count = 0, kept = 0;

	vec_for_each(module, &registry->modules)
		idle_count += !(*module)->users;
	vec_for_each(slot, &registry->modules) {
		struct module_file *module = *slot;

		if (module->users || !module->idle_since_ns)
			module->idle_since_ns = module->users ? 0 : now_ns;
		if (!module->users && (idle_count > IDLE_MODULES_LIMIT ||
				       now_ns - module->idle_since_ns > IDLE_LIMIT_NS)) {
			idle_count--;
			forget_keys(registry, module);
			module_destroy(module);
			continue;
		}
		module_release_pages(module);
		registry->modules.items[kept++] = module;
	}
	registry->modules.count = kept;
	registry->added_since_tidying = 0;
}

static struct module_file *add_module(struct registry *registry, const char *path,
				      const char *build_id, struct elf_file *file)
{
	if (++registry->added_since_tidying > IDLE_MODULES_LIMIT)
		registry_tidy(registry);

	struct module_file *module = module_create(path, build_id, file, &registry->search);

	vec_push(&registry->modules, module);
	return module;
}

static void set_key(struct registry *registry, struct module_file *module, enum key kind,
		    uint64_t key)
{
	if (map_get_pointer(&registry->by_key, module->keys[kind]) == module)
		map_remove(&registry->by_key, module->keys[kind]);
	module->keys[kind] = key;
	map_put_pointer(&registry->by_key, key, module);
}

/* All 64-bit processes have the same one as we do. */
static struct module_file *get_vdso(struct registry *registry)
{
	const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct elf_file *file = NULL;

	if (registry->vdso)
		return registry->vdso;
	if (own) {
		size_t size = own->e_shoff + (size_t)own->e_shnum * own->e_shentsize;

		file = elf_file_adopt(memcpy(xcalloc(1, size), own, size), size);
	}
	registry->vdso = add_module(registry, "[vdso]", "", file);
	registry->vdso->users++;
	return registry->vdso;
}

static char *path_of(const struct mapping *mapping)
{
	static const char deleted[] = " (deleted)";
	size_t length = strlen(mapping->path);

	if (length > strlen(deleted) &&
	    strcmp(mapping->path + length - strlen(deleted), deleted) == 0)
		length -= strlen(deleted);
	return xstrndup(mapping->path, length);
}

static struct bytes build_id_of(const struct mapping *mapping)
{
	return (struct bytes){ mapping->build_id,
			       MIN(mapping->build_id_size, sizeof(mapping->build_id)) };
}

enum place {
	PLACE_MAP_FILES, /* the file itself, even if deleted; but the mapping may have changed */
	PLACE_OWN_ROOT,
	PLACE_OTHER_ROOT
};

static bool is_mapped_file(int fd, const struct mapping *mapping, enum place place)
{
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return false;
	if (mapping->build_id_size) {
		AUTO_CLOSE_ELF struct elf_file *file = elf_file_open(fd);
		struct bytes wanted = build_id_of(mapping);

		return file && bytes_match(file->build_id_bytes, 0, wanted.data, wanted.size);
	}
	/* On overlayfs and btrfs, stat() and the mapping disagree about the device. */
	return status.st_ino == mapping->inode &&
	       (place != PLACE_OTHER_ROOT ||
		status.st_dev == makedev(mapping->device_major, mapping->device_minor));
}

static int open_if_mapped(const struct root *root, const char *path, const struct mapping *mapping,
			  enum place place)
{
	AUTO_CLOSE int fd = root_open(root, path);

	return is_mapped_file(fd, mapping, place) ? TAKE_FD(fd) : -1;
}

int registry_open_mapped(struct registry *registry, const struct mapper *mapper,
			 const struct mapping *mapping)
{
	AUTO_FREE char *path = path_of(mapping);
	int fd = proc_open_mapped(mapper->proc_id, mapping);

	roots_update(&registry->roots, mapper->proc_id, mapper->root);
	if (fd >= 0 && !is_mapped_file(fd, mapping, PLACE_MAP_FILES))
		close(TAKE_FD(fd));
	if (fd < 0 && *mapper->root)
		fd = open_if_mapped(*mapper->root, path, mapping, PLACE_OWN_ROOT);
	if (fd < 0)
		fd = open_if_mapped(NULL, proc_path(mapper->proc_id, "exe").text, mapping,
				    PLACE_OTHER_ROOT);
	/* A process may have entered a container, or a chroot, and left before we could look. */
	vec_for_each(root, &registry->roots.open)
		if (fd < 0 && *root != *mapper->root)
			fd = open_if_mapped(*root, path, mapping, PLACE_OTHER_ROOT);
	return fd < 0 ? open_if_mapped(NULL, path, mapping, PLACE_OTHER_ROOT) : fd;
}

static bool is_anonymous(const char *path)
{
	return !*path || STARTS_WITH_ANY(path, "//anon", "[anon", "[heap]", "[stack", "/SYSV",
					 "/dev/zero", "/anon_hugepage");
}

static bool has_elf_magic(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* The path is part of both keys: a stripped copy has the build id of the original, and inode
 * numbers repeat across btrfs subvolumes. */
static uint64_t build_id_key(const char *path, const char *build_id)
{
	return hash_bytes(hash_bytes(KEY_BUILD_ID, path, strlen(path)), build_id, strlen(build_id));
}

static uint64_t inode_key(const char *path, const struct mapping *mapping)
{
	uint64_t device = makedev(mapping->device_major, mapping->device_minor);

	return hash_mix(hash_mix(hash_bytes(KEY_INODE, path, strlen(path)), device),
			mapping->inode);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static struct module_file *find_readable(struct registry *registry, uint64_t key)
{
	struct module_file *module = map_get_pointer(&registry->by_key, key);

	return module && module_readable(module) ? module : NULL;
}

/* Takes the file over. */
static struct module_file *module_of_file(struct registry *registry, const char *path,
					  struct elf_file *file, struct module_file *by_inode)
{
	uint64_t key = build_id_key(path, file->build_id);
	struct module_file *module = *file->build_id ? find_readable(registry, key) : by_inode;

	if (module && is_same_file(&module->file->status, &file->status)) {
		elf_file_close(file);
		return module;
	}
	module = add_module(registry, path, "", file);
	if (*file->build_id)
		set_key(registry, module, KEY_BUILD_ID, key);
	return module;
}

static struct module_file *missing_module(struct registry *registry, const char *path,
					  const char *build_id)
{
	uint64_t key = ~build_id_key(path, build_id);
	struct module_file *module = map_get_pointer(&registry->by_key, key);

	if (!module) {
		module = add_module(registry, path, build_id, NULL);
		set_key(registry, module, KEY_BUILD_ID, key);
	}
	return module;
}

static struct module_file *get_file(struct registry *registry, const struct mapper *mapper,
				    const struct mapping *mapping, const char *path)
{
	char build_id[BUILD_ID_TEXT_SIZE];

	build_id_format(build_id_of(mapping), build_id);

	uint64_t key = *build_id ? build_id_key(path, build_id) : inode_key(path, mapping);
	struct module_file *known = find_readable(registry, key);

	/* Without a build id, only the file's times tell that it was written over. */
	if (known && *known->build_id)
		return known;

	AUTO_CLOSE int fd = registry_open_mapped(registry, mapper, mapping);
	struct elf_file *file = elf_file_open(fd);

	if (file) {
		struct module_file *module = module_of_file(registry, path, file, known);

		if (!*build_id)
			set_key(registry, module, KEY_INODE, key);
		return module;
	}
	if (known)
		return known;
	/* Some runtimes map their generated code from a file, to have it writable elsewhere. */
	if (!*build_id && (fd >= 0 ? !has_elf_magic(fd) : STARTS_WITH_ANY(path, "/memfd:")))
		return NULL;
	return missing_module(registry, path, build_id);
}

struct module_file *registry_get(struct registry *registry, const struct mapper *mapper,
				 const struct mapping *mapping)
{
	AUTO_FREE char *path = path_of(mapping);

	if (is_anonymous(path))
		return NULL;
	if (strcmp(path, "[vdso]") == 0 && mapping->start > UINT32_MAX)
		return get_vdso(registry);
	if (*path != '/')
		return missing_module(registry, path, "");

	struct module_file *module = get_file(registry, mapper, mapping, path);

	if (module)
		module->idle_since_ns = 0;
	return module;
}

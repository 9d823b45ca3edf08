#include "stacks/files/registry.h"

#include <inttypes.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "stacks/helper/io.h"

/* A program that runs again and again is parsed once. But a binary keeps its file, and the file
 * system, busy. */
#define IDLE_LIMIT_NS (5 * NS_PER_S)

enum {
	IDLE_BINARIES_LIMIT = 128
};

void registry_init(struct registry *registry, struct notes *notes)
{
	/* While the recorder waits for the parser, its events pile up. */
	const struct parser_options limits = { .memory_bytes = 2ULL << 30,
					       .inflated_bytes = 128 << 20,
					       .file_ns = 3 * NS_PER_S,
					       .notes = notes };

	*registry = (struct registry){ .parser = parser_create(&limits) };
}

void registry_deinit(struct registry *registry)
{
	vec_for_each(binary, &registry->binaries)
		binary_destroy(*binary);
	vec_deinit(&registry->binaries);
	map_deinit(&registry->by_key);
	parser_destroy(registry->parser);
}

void registry_tidy(struct registry *registry)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	size_t idle_count = 0, kept = 0;

	vec_for_each(binary, &registry->binaries)
		idle_count += !(*binary)->users;
	vec_for_each(slot, &registry->binaries) {
		struct binary *binary = *slot;

		if (binary->users || !binary->idle_since_ns)
			binary->idle_since_ns = binary->users ? 0 : now_ns;
		if (binary->users || (idle_count <= IDLE_BINARIES_LIMIT &&
				      now_ns - binary->idle_since_ns <= IDLE_LIMIT_NS)) {
			registry->binaries.items[kept++] = binary;
			continue;
		}
		idle_count--;
		if (map_get_pointer(&registry->by_key, binary->key) == binary)
			map_remove(&registry->by_key, binary->key);
		binary_destroy(binary);
	}
	registry->binaries.count = kept;
	registry->added_since_tidying = 0;
	parser_tidy_up(registry->parser);
}

/* Takes the descriptor over. NULL if the file is no ELF file. */
static struct binary *add_binary(struct registry *registry, uint64_t key, const char *path, int fd,
				 uint64_t file_start)
{
	if (++registry->added_since_tidying > IDLE_BINARIES_LIMIT)
		registry_tidy(registry);

	struct binary *binary = binary_create_member(registry->parser, path, fd, file_start);

	if (binary->is_other) {
		binary_destroy(binary);
		return NULL;
	}
	binary->key = key;
	map_put_pointer(&registry->by_key, key, binary);
	vec_push(&registry->binaries, binary);
	return binary;
}

static struct binary *without_file(struct registry *registry, const char *path)
{
	return map_get_pointer(&registry->by_key, hash_string(path))
		       ?: add_binary(registry, hash_string(path), path, -1, 0);
}

/* It could not be read, but with its build id `symbolize` can name its frames. */
static struct binary *with_only_build_id(struct registry *registry, const char *path,
					 struct bytes build_id)
{
	uint64_t key = hash_bytes(hash_string(path), build_id.data, build_id.size);
	struct binary *binary =
		map_get_pointer(&registry->by_key, key) ?: add_binary(registry, key, path, -1, 0);

	build_id_format(build_id, binary->build_id);
	return binary;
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

enum place {
	PLACE_MAP_FILES, /* the file itself, even if deleted; but the mapping may have changed */
	PLACE_OWN_ROOT,
	PLACE_OTHER_ROOT
};

/* A build writes the next program over the last, or gives it the inode number that came free. */
static bool was_written_since(const struct stat *status, const struct mapping *mapping)
{
	uint64_t written_ns = status->st_mtim.tv_sec * NS_PER_S + status->st_mtim.tv_nsec;
	uint64_t age_ns = clock_ns(CLOCK_REALTIME) - written_ns;

	return mapping->time_ns && age_ns < clock_ns(CLOCK_MONOTONIC) - mapping->time_ns;
}

/* Passes the descriptor on, or closes it. */
static int if_mapped(int found_fd, const struct mapping *mapping, enum place place)
{
	AUTO_CLOSE int fd = found_fd;
	struct stat status;

	if (!io_status(fd, "", &status) || status.st_ino != mapping->inode ||
	    (place != PLACE_MAP_FILES && was_written_since(&status, mapping)))
		return -1;
	/* On overlayfs and btrfs, stat() and the mapping disagree about the device. */
	if (place == PLACE_OTHER_ROOT &&
	    status.st_dev != makedev(mapping->device_major, mapping->device_minor))
		return -1;
	return TAKE_FD(fd);
}

static int find_mapped(struct proc *mapper, const struct mapping *mapping, const char *path)
{
	int fd = if_mapped(proc_find_mapped(mapper->id, mapping), mapping, PLACE_MAP_FILES);

	proc_update_root(mapper);
	if (fd < 0 && mapper->root)
		fd = if_mapped(root_find(mapper->root, path), mapping, PLACE_OWN_ROOT);
	if (fd < 0)
		fd = if_mapped(root_find(NULL, proc_path(mapper->id, "exe").text), mapping,
			       PLACE_OTHER_ROOT);
	/* A process may have entered a container, or a chroot, and left before we could look. */
	vec_for_each(root, &mapper->roots->open)
		if (fd < 0 && *root != mapper->root)
			fd = if_mapped(root_find(*root, path), mapping, PLACE_OTHER_ROOT);
	return fd < 0 ? if_mapped(root_find(NULL, path), mapping, PLACE_OTHER_ROOT) : fd;
}

static bool is_unchanged(const struct binary *binary, int fd)
{
	const struct stat *old = &binary->status;
	struct stat now;

	return io_status(fd, "", &now) && now.st_dev == old->st_dev && now.st_ino == old->st_ino &&
	       now.st_size == old->st_size && now.st_mtim.tv_sec == old->st_mtim.tv_sec &&
	       now.st_mtim.tv_nsec == old->st_mtim.tv_nsec &&
	       (binary->is_elf || !binary_may_have_recovered(binary));
}

/* With the path, since inode numbers repeat across btrfs subvolumes. */
static uint64_t key_of(const struct mapping *mapping, const char *path)
{
	uint64_t device = makedev(mapping->device_major, mapping->device_minor);

	return hash_mix(hash_mix(hash_string(path), device), mapping->inode);
}

static struct binary *get_file(struct registry *registry, struct proc *mapper,
			       const struct mapping *mapping, const char *path)
{
	uint64_t key = key_of(mapping, path);
	struct binary *known = map_get_pointer(&registry->by_key, key);

	/* While its descriptor is open, no other file gets its inode number. */
	if (known && is_unchanged(known, known->fd))
		return known;

	AUTO_CLOSE int fd = find_mapped(mapper, mapping, path);

	if (known && is_unchanged(known, fd))
		return known;
	/* Some runtimes map their generated code from a file, to have it writable elsewhere. */
	if (fd >= 0)
		return add_binary(registry, key, path, TAKE_FD(fd), 0);
	return STARTS_WITH_ANY(path, "/memfd:") ? NULL : without_file(registry, path);
}

static bool has_segment_in(const struct binary *binary, const struct mapping *mapping)
{
	uint64_t offset = mapping->file_offset - binary->file_start;

	vec_for_each(segment, &binary->segments)
		if (segment->p_type == PT_LOAD && segment->p_offset < offset + mapping->size &&
		    segment->p_offset + segment->p_filesz > offset)
			return true;
	return false;
}

/* A library that is stored uncompressed in an archive, or appended to a program. */
static struct binary *get_member(struct registry *registry, struct proc *mapper,
				 const struct mapping *mapping, const char *path)
{
	/* Generated code lies far into sparse files there, and each search would be long. */
	if (!mapping->file_offset || STARTS_WITH_ANY(path, "/memfd:", "/dev/shm/"))
		return NULL;

	AUTO_CLOSE int fd = find_mapped(mapper, mapping, path);
	uint64_t start = fd < 0 ? 0 : io_find_elf(fd, mapping->file_offset);
	AUTO_FREE char *name = xasprintf("%s@0x%" PRIx64, path, start);
	struct binary *member = map_get_pointer(&registry->by_key, key_of(mapping, name));

	if (!start)
		return NULL;
	if (!member || !is_unchanged(member, fd))
		member = add_binary(registry, key_of(mapping, name), name, TAKE_FD(fd), start);
	return member && has_segment_in(member, mapping) ? member : NULL;
}

static struct binary *get_file_or_member(struct registry *registry, struct proc *mapper,
					 const struct mapping *mapping, const char *path)
{
	struct binary *whole = get_file(registry, mapper, mapping, path);

	if (whole && (!whole->is_elf || has_segment_in(whole, mapping)))
		return whole;
	/* Asked anew, since adding a member may have tidied it away. */
	return get_member(registry, mapper, mapping, path)
		       ?: whole ? get_file(registry, mapper, mapping, path)
				: NULL;
}

struct binary *registry_get(struct registry *registry, struct proc *mapper,
			    const struct mapping *mapping)
{
	AUTO_FREE char *path = path_of(mapping);
	struct binary *binary;

	if (!*path || STARTS_WITH_ANY(path, "//anon", "[anon", "[heap]", "[stack", "/SYSV",
				      "/dev/zero", "/anon_hugepage"))
		return NULL;
	if (mapping->build_id.size)
		binary = with_only_build_id(registry, path, mapping->build_id);
	else if (*path == '/')
		binary = get_file_or_member(registry, mapper, mapping, path);
	else if (strcmp(path, VDSO_PATH) == 0 && mapping->start <= UINT32_MAX)
		binary = without_file(registry, "[vdso32]");
	else
		binary = without_file(registry, path);
	if (binary)
		binary->idle_since_ns = 0;
	return binary;
}

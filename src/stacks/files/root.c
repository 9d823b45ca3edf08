#include "stacks/files/root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/map.h"
#include "stacks/helper/io.h"

enum {
	OPEN_ROOTS_LIMIT = 64,
	DESCRIPTORS_PER_ROOT_ALLOWED = 32 /* one root for this many of RLIMIT_NOFILE */
};

struct root {
	uint64_t key;
	size_t users;
	int fd;
	int namespace_fd; /* without it, mounts below the root vanish with their last process */
};

static void close_root(struct roots *roots, size_t index)
{
	struct root *root = roots->open.items[index];

	close_pointee(&root->fd);
	close_pointee(&root->namespace_fd);
	root->fd = root->namespace_fd = -1;
	memmove(&roots->open.items[index], &roots->open.items[index + 1],
		(--roots->open.count - index) * sizeof(struct root *));
}

void roots_deinit(struct roots *roots)
{
	vec_deinit(&roots->open);
}

bool root_is_open(const struct root *root)
{
	return root && root->fd >= 0;
}

struct root *root_share(struct root *root)
{
	if (root)
		root->users++;
	return root;
}

void root_release(struct roots *roots, struct root *root)
{
	if (!root || --root->users)
		return;
	for (size_t i = 0; i < roots->open.count; i++)
		if (roots->open.items[i] == root)
			close_root(roots, i);
	free(root);
}

static size_t open_roots_allowed(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return MAX(2, MIN(OPEN_ROOTS_LIMIT, limit.rlim_cur / DESCRIPTORS_PER_ROOT_ALLOWED));
}

static struct root *find_and_mark_used(struct roots *roots, uint64_t key)
{
	for (size_t i = 0; i < roots->open.count; i++) {
		struct root *root = roots->open.items[i];

		if (root->key != key)
			continue;
		memmove(&roots->open.items[i], &roots->open.items[i + 1],
			(roots->open.count - i - 1) * sizeof(struct root *));
		roots->open.items[roots->open.count - 1] = root;
		return root;
	}
	return NULL;
}

static struct root *open_root(struct roots *roots, uint32_t proc_id, uint64_t key)
{
	int fd = open(proc_path(proc_id, "root").text, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return NULL;
	if (roots->open.count >= open_roots_allowed())
		close_root(roots, 0);

	struct root *root = xcalloc(1, sizeof(*root));

	root->key = key;
	root->fd = fd;
	root->namespace_fd = open(proc_path(proc_id, "ns/mnt").text, O_RDONLY | O_CLOEXEC);
	vec_push(&roots->open, root);
	return root;
}

void roots_update(struct roots *roots, uint32_t proc_id, struct root **root)
{
	struct stat folder, namespace;

	if (stat(proc_path(proc_id, "ns/mnt").text, &namespace) ||
	    !io_status(AT_FDCWD, proc_path(proc_id, "root").text, &folder))
		return;

	uint64_t key =
		hash_mix(hash_mix(hash_mix(0, namespace.st_ino), folder.st_dev), folder.st_ino);
	struct root *present = find_and_mark_used(roots, key);

	if (!present)
		present = open_root(roots, proc_id, key);
	if (!present)
		return;
	root_share(present);
	root_release(roots, *root);
	*root = present;
}

/* Where a sandbox forbids openat2: follows no link at all. */
static int walk_inside(int root_fd, const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	char *rest = copy;
	int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);

	for (const char *name; fd >= 0 && (name = strsep(&rest, "/"));) {
		if (!*name)
			continue;

		AUTO_CLOSE int parent = fd;

		fd = strcmp(name, "..") ? openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC)
					: -1;
	}
	return fd;
}

static void find_job(struct bytes request, int root_fd, struct message *reply)
{
	const char *path = (const char *)request.data + sizeof(int);
	struct open_how how = { .flags = bytes_number(request, 0, sizeof(int)) | O_PATH,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	reply->fd = root_fd < 0 ? open(path, (int)how.flags)
				: (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	/* EAGAIN: something was renamed or mounted meanwhile. */
	if (root_fd >= 0 && reply->fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
		reply->fd = walk_inside(root_fd, path);
}

static int find_regular(const struct root *root, const char *path, int flags)
{
	AUTO_MESSAGE(request);
	AUTO_MESSAGE(reply);
	struct stat status;

	if (root && root->fd < 0)
		return -1;
	MESSAGE_ADD(&request, flags);
	message_add_string(&request, path);
	io_run(&(struct io_call){ .job = find_job,
				  .request = message_bytes(&request),
				  .fd = root ? root->fd : -1,
				  .subject = hash_mix(hash_string(path), root ? root->key : 0) },
	       &reply);
	return io_status(reply.fd, "", &status) && S_ISREG(status.st_mode) ? TAKE_FD(reply.fd) : -1;
}

int root_find(const struct root *root, const char *path)
{
	return find_regular(root, path, 0);
}

int root_find_unless_link(const struct root *root, const char *path)
{
	return find_regular(root, path, O_NOFOLLOW);
}

#include "store/safe_path.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

enum {
	/* As in the kernel. */
	LINKS_MAX = 40,
	/* A hidden name adds 15 bytes. */
	HIDDEN_STEM_MAX = NAME_MAX - 15,
};

static bool id_from_environment(const char *name, uint64_t *id)
{
	const char *text = getenv(name);

	if (!text)
		return false;

	struct error *error = parse_integer(text, 0, UINT32_MAX - 1, id);
	bool valid = !error;

	error_destroy(error);
	return valid;
}

bool sudo_invoker(uid_t *uid, gid_t *gid)
{
	uint64_t id;

	if (geteuid() || !id_from_environment("SUDO_UID", &id))
		return false;
	*uid = id;
	*gid = id_from_environment("SUDO_GID", &id) ? id : getegid();
	return true;
}

bool owner_is_trusted(uid_t owner)
{
	uid_t uid;
	gid_t gid;

	return !owner || owner == geteuid() || (sudo_invoker(&uid, &gid) && owner == uid);
}

static struct error *os_cause(int errnum)
{
	struct error *error = error_new("%s", strerror(errnum));

	error->message[0] = (char)tolower((unsigned char)error->message[0]);
	error->errnum = errnum;
	return error;
}

/* Some file systems have no owners, which is no reason not to write there. */
static struct error *give_to_invoker(int fd)
{
	uid_t uid;
	gid_t gid;

	if (sudo_invoker(&uid, &gid) && fchownat(fd, "", uid, gid, AT_EMPTY_PATH) &&
	    errno != EPERM && errno != EINVAL && errno != EOPNOTSUPP)
		return error_os(errno, "cannot give it to user %u", uid);
	return NULL;
}

struct walk {
	int at;
	char *rest; /* of the path */
	int links;
	bool makes_folders;
};

static struct error *move_to(struct walk *walk, const char *name, int flags)
{
	int next = openat(walk->at, name, O_PATH | O_CLOEXEC | flags);

	if (next < 0)
		return os_cause(errno);
	if (walk->at >= 0)
		close(walk->at);
	walk->at = next;
	return NULL;
}

static struct error *follow(struct walk *walk, int link, uid_t owner, const char *name)
{
	struct statfs file_system;
	char target[PATH_MAX];

	/* Nobody plants those of /proc, and their text is no path. */
	if (!fstatfs(link, &file_system) && file_system.f_type == PROC_SUPER_MAGIC)
		return move_to(walk, name, 0);
	if (!owner_is_trusted(owner))
		return error_new("%s is a symbolic link that another user (%u) made", name, owner);
	if (++walk->links > LINKS_MAX)
		return os_cause(ELOOP);

	ssize_t length = readlinkat(link, "", target, sizeof(target));

	if (length < 0)
		return os_cause(errno);

	AUTO_FREE char *rest = walk->rest;

	walk->rest = xasprintf("%.*s/%s", (int)length, target, rest);
	return NULL;
}

static struct error *take_step(struct walk *walk)
{
	size_t length = strcspn(walk->rest, "/");
	AUTO_FREE char *name = length ? xstrndup(walk->rest, length) : xstrdup("/");
	const char *rest = walk->rest + length + strspn(walk->rest + length, "/");
	bool made = walk->makes_folders && !mkdirat(walk->at, name, 0700);
	AUTO_CLOSE int next = openat(walk->at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (next < 0 || fstat(next, &status))
		return os_cause(errno);
	if (made && S_ISDIR(status.st_mode))
		TRY(give_to_invoker(next));
	memmove(walk->rest, rest, strlen(rest) + 1);
	if (S_ISLNK(status.st_mode))
		return follow(walk, next, status.st_uid, name);
	close(walk->at);
	walk->at = TAKE_FD(next);
	return NULL;
}

static struct error *walk_to(int from, const char *path, bool makes_folders, int *fd)
{
	struct walk walk = { .at = openat(from, path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC),
			     .makes_folders = makes_folders };
	struct error *error = walk.at < 0 ? os_cause(errno) : NULL;

	walk.rest = xstrdup(path);
	while (!error && walk.rest[0])
		error = take_step(&walk);
	free(walk.rest);
	if (error && walk.at >= 0)
		close(TAKE_FD(walk.at));
	*fd = walk.at;
	return error;
}

struct error *safe_path_open(int from, const char *path, int *fd)
{
	return walk_to(from, path, false, fd);
}

struct error *safe_path_make_folder(const char *path, int *fd)
{
	return walk_to(AT_FDCWD, path, true, fd);
}

struct error *safe_path_open_stream(int folder, const char *name, int *fd)
{
	AUTO_CLOSE int found = -1;
	struct stat status;
	struct error *error = safe_path_open(folder, name, &found);

	if (error && error->errnum != ENOENT)
		return error;
	error_destroy(error);
	if (found < 0 || fstat(found, &status) || S_ISREG(status.st_mode))
		return error_new("it is a symbolic link. Name the file itself");
	if (S_ISDIR(status.st_mode))
		return error_new("it is a directory. Name a file in it");
	if (!S_ISFIFO(status.st_mode) && !S_ISCHR(status.st_mode))
		return error_new("it is not a file, a pipe or a character device");
	if (S_ISFIFO(status.st_mode) && !owner_is_trusted(status.st_uid))
		return error_new("it is a pipe that another user (%u) made", status.st_uid);
	*fd = TAKE_FD(found);
	return NULL;
}

struct error *safe_path_create_hidden(int folder, const char *name, char **hidden_name, int *fd)
{
	AUTO_FREE char *hidden =
		xasprintf(".%.*s.%08" PRIx32 ".part", HIDDEN_STEM_MAX, name, arc4random());
	AUTO_CLOSE int created =
		openat(folder, hidden, O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (created < 0)
		return os_cause(errno);
	/* Some file systems have no modes or locks. */
	(void)fchmod(created, 0600);
	(void)flock(created, LOCK_EX | LOCK_NB);

	struct error *error = give_to_invoker(created);

	if (error) {
		unlinkat(folder, hidden, 0);
		return error;
	}
	*hidden_name = TAKE(hidden);
	*fd = TAKE_FD(created);
	return NULL;
}

bool is_hidden_name_of(const char *entry, const char *name)
{
	size_t length = strlen(name);

	return entry[0] == '.' && !strncmp(entry + 1, name, length) &&
	       !fnmatch(".????????.part", entry + 1 + length, 0);
}

bool is_being_written(int folder, const char *name)
{
	AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}

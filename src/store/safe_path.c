#include "store/safe_path.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

/* As in the kernel. */
enum {
	LINKS_MAX = 40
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

struct walk {
	int at;
	char *rest; /* of the path */
	int links;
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
	AUTO_CLOSE int next = openat(walk->at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (next < 0 || fstat(next, &status))
		return os_cause(errno);
	memmove(walk->rest, rest, strlen(rest) + 1);
	if (S_ISLNK(status.st_mode))
		return follow(walk, next, status.st_uid, name);
	close(walk->at);
	walk->at = TAKE_FD(next);
	return NULL;
}

struct error *safe_path_open(int from, const char *path, int *fd)
{
	struct walk walk = { .at = openat(from, path[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC) };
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

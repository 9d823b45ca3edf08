#include "record/target/cgroup.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <glob.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cgroup_path.h"
#include "base/vec.h"

bool cgroup_read_id(const char *path, uint64_t *id)
{
	struct statfs filesystem;
	struct stat status;

	if (statfs(path, &filesystem) || filesystem.f_type != CGROUP2_SUPER_MAGIC ||
	    stat(path, &status) || !S_ISDIR(status.st_mode))
		return false;
	*id = status.st_ino;
	return true;
}

/* Which slices a unit lies in is its own setting. The nearest to the root is the system's. */
static struct error *find_unit(const char *root, const char *name, char **path, uint64_t *id)
{
	static const char slices[] = "*/*/*/*/*/*/";

	for (int length = 2; length < (int)sizeof(slices) && !*path; length += 2) {
		AUTO_FREE char *pattern = xasprintf("%s/%.*s%s", root, length, slices, name);
		CLEANUP(globfree) glob_t found = { 0 };

		if (glob(pattern, GLOB_NOESCAPE, NULL, &found))
			continue;
		if (found.gl_pathc > 1)
			return error_new(
				"cannot record cgroup %s: it may be %s or %s; give the path", name,
				found.gl_pathv[0], found.gl_pathv[1]);
		if (cgroup_read_id(found.gl_pathv[0], id))
			*path = xstrdup(found.gl_pathv[0]);
	}
	return NULL;
}

/* The outermost: a container may have cgroups of its own below it. */
static void find_container(char *root, const char *container, char **path, uint64_t *id)
{
	FTS *walk =
		fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);

	for (FTSENT *entry; walk && !*path && (entry = fts_read(walk));)
		if (entry->fts_info == FTS_D &&
		    cgroup_path_is_in_container(entry->fts_path, container) &&
		    cgroup_read_id(entry->fts_path, id))
			*path = xstrdup(entry->fts_path);
	if (walk)
		fts_close(walk);
}

typedef VEC(char *) mount_list;

static mount_list list_mounts(void)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	mount_list mounts = { 0 };

	for (struct mntent *mount; table && (mount = getmntent(table));)
		if (!strcmp(mount->mnt_type, "cgroup2"))
			vec_push(&mounts, xstrdup(mount->mnt_dir));
	if (table)
		endmntent(table);
	return mounts;
}

static void mount_list_deinit(mount_list *mounts)
{
	vec_for_each(mount, mounts)
		free(*mount);
	vec_deinit(mounts);
}

struct error *cgroup_find(const char *name, char **path, uint64_t *id)
{
	CLEANUP(mount_list_deinit) mount_list mounts = list_mounts();
	AUTO_FREE char *container = NULL;

	*path = cgroup_read_id(name, id) ? xstrdup(name) : NULL;
	error_destroy(container_id_parse(name, &container));
	for (size_t i = 0; i < mounts.count && !*path; i++) {
		AUTO_FREE char *below = xasprintf("%s/%s", mounts.items[i], name);

		if (name[0] && cgroup_read_id(below, id))
			*path = TAKE(below);
		else if (container)
			find_container(mounts.items[i], container, path, id);
		else if (!fnmatch("*.@(service|scope)", name, FNM_EXTMATCH | FNM_PATHNAME))
			TRY(find_unit(mounts.items[i], name, path, id));
	}
	if (*path)
		return NULL;
	if (!mounts.count)
		return error_new("cannot record cgroup %s: no cgroup v2 hierarchy is mounted",
				 name);
	if (container)
		return error_new(
			"cannot record container %s: no cgroup in the v2 hierarchy has that "
			"id; see whether `docker ps` or `crictl ps` lists it",
			container);
	return error_new("cannot record cgroup %s: no such cgroup in the v2 hierarchy; "
			 "see the 0:: line of /proc/PID/cgroup",
			 name);
}

/* A cgroup's id is also its file handle. */
static char *path_below(const char *root, uint64_t id)
{
	enum {
		FILEID_KERNFS = 0xfe
	};
	AUTO_FREE struct file_handle *handle = xcalloc(1, sizeof(*handle) + sizeof(id));
	AUTO_CLOSE int mount = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	handle->handle_bytes = sizeof(id);
	handle->handle_type = FILEID_KERNFS;
	memcpy(handle->f_handle, &id, sizeof(id));

	AUTO_CLOSE int fd = mount < 0 ? -1 : open_by_handle_at(mount, handle, O_PATH | O_CLOEXEC);
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
	AUTO_FREE char *path = fd < 0 ? NULL : realpath(link, NULL);
	size_t length = strlen(root);
	uint64_t found;

	/* One that this mount does not reach has some other file's path. */
	if (!path || strncmp(path, root, length) != 0 || !cgroup_read_id(path, &found) ||
	    found != id)
		return NULL;
	return xstrdup(path[length] ? path + length : "/");
}

char *cgroup_path_of(uint64_t id)
{
	/* Kept, since a machine with many containers has thousands of mounts. */
	static mount_list mounts;
	char *path = NULL;

	if (!mounts.count)
		mounts = list_mounts();
	for (size_t i = 0; i < mounts.count && !path; i++)
		path = path_below(mounts.items[i], id);
	return path;
}

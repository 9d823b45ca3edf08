#include "record/target/cgroup.h"

#include <fnmatch.h>
#include <glob.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/memory.h"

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

static struct error *find_below(const char *root, const char *name, char **path, uint64_t *id)
{
	AUTO_FREE char *below = xasprintf("%s/%s", root, name);

	if (name[0] && cgroup_read_id(below, id))
		*path = TAKE(below);
	else if (!fnmatch("*.@(service|scope)", name, FNM_EXTMATCH | FNM_PATHNAME))
		return find_unit(root, name, path, id);
	return NULL;
}

struct error *cgroup_find(const char *name, char **path, uint64_t *id)
{
	*path = cgroup_read_id(name, id) ? xstrdup(name) : NULL;
	if (*path)
		return NULL;

	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct error *error = NULL;
	bool mounted = false;

	for (struct mntent *mount; mounts && !*path && !error && (mount = getmntent(mounts));) {
		if (strcmp(mount->mnt_type, "cgroup2") != 0)
			continue;
		mounted = true;
		error = find_below(mount->mnt_dir, name, path, id);
	}
	if (mounts)
		endmntent(mounts);
	if (*path || error)
		return error;
	if (!mounted)
		return error_new("cannot record cgroup %s: no cgroup v2 hierarchy is mounted",
				 name);
	return error_new("cannot record cgroup %s: no such cgroup in the v2 hierarchy; "
			 "see the 0:: line of /proc/PID/cgroup",
			 name);
}

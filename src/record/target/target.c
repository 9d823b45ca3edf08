#include "record/target/target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "record/kernel_file.h"

struct task_status {
	char name[64];
	char state;
	uint32_t pid, parent_pid, thread_count;
};

static bool read_status(uint32_t id, struct task_status *status)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/status", id);
	FILE *file = fopen(path, "re");
	char line[256];

	*status = (struct task_status){ 0 };
	if (!file)
		return false;
	while (!status->thread_count && fgets(line, sizeof(line), file)) {
		char *value = line;
		const char *key = strsep(&value, "\t");

		if (!value)
			continue;
		if (!strcmp(key, "Name:"))
			snprintf(status->name, sizeof(status->name), "%s", strsep(&value, "\n"));
		else if (!strcmp(key, "State:"))
			status->state = value[0];
		else if (!strcmp(key, "Tgid:"))
			status->pid = strtoul(value, NULL, 10);
		else if (!strcmp(key, "PPid:"))
			status->parent_pid = strtoul(value, NULL, 10);
		else if (!strcmp(key, "Threads:"))
			status->thread_count = strtoul(value, NULL, 10);
	}
	fclose(file);
	return status->pid;
}

static bool is_dead(const struct task_status *status)
{
	return status->state == 'Z' || status->state == 'X';
}

static void describe(struct target *target, char *part)
{
	AUTO_FREE char *before = target->description, *added = part;

	target->description = before ? xasprintf("%s, %s", before, added) : xstrdup(added);
}

static bool has_process(const struct target *target, uint32_t pid)
{
	vec_for_each(member, &target->members)
		if (member->whole_process && member->pid == pid)
			return true;
	return false;
}

static struct error *add_member(struct target *target, uint32_t id, bool whole_process)
{
	const char *kind = whole_process ? "process" : "thread";
	struct task_status status;

	if (!read_status(id, &status))
		return error_new("cannot record %s %u: no such %s", kind, id, kind);
	if (is_dead(&status) && (!whole_process || status.thread_count <= 1))
		return error_new("cannot record %s %u: it has exited", kind, id);
	if (status.pid == (uint32_t)getpid())
		return error_new("cannot record %s %u: that is offcpu itself", kind, id);
	if (whole_process)
		id = status.pid;
	if (has_process(target, status.pid))
		return NULL;

	int pid_fd = whole_process ? (int)syscall(SYS_pidfd_open, id, 0) : -1;

	vec_push(&target->members, (struct target_member){ .id = id,
							   .pid = status.pid,
							   .whole_process = whole_process,
							   .awaited = true,
							   .pid_fd = pid_fd });
	target->thread_count += whole_process ? status.thread_count : 1;
	describe(target, xasprintf("%s %u (%s)", kind, id, status.name));
	return NULL;
}

/* One sweep of /proc: counts the members' children that are not members, and may add them. */
static size_t sweep_children(struct target *target, bool add)
{
	DIR *proc = opendir("/proc");
	size_t count = 0;

	for (struct dirent *entry; proc && (entry = readdir(proc));) {
		uint32_t pid = strtoul(entry->d_name, NULL, 10);
		struct task_status status;

		if (!pid || pid == (uint32_t)getpid() || !read_status(pid, &status) ||
		    is_dead(&status) || !has_process(target, status.parent_pid) ||
		    has_process(target, pid))
			continue;
		count++;
		if (add)
			vec_push(&target->members, (struct target_member){ .id = pid,
									   .pid = pid,
									   .whole_process = true,
									   .pid_fd = -1 });
	}
	if (proc)
		closedir(proc);
	return count;
}

size_t target_add_descendants(struct target *target)
{
	/* A fork storm always has newer ones, which the hooks find. */
	enum {
		GENERATIONS_MOST = 32
	};
	size_t count = 0, added = 1;

	for (int generation = 0; added && generation < GENERATIONS_MOST; generation++)
		count += added = sweep_children(target, true);
	return count;
}

static void consider_children(struct target *target, const struct target_options *options)
{
	size_t count = 0;

	if (options->children) {
		count = target_add_descendants(target);
		if (count)
			describe(target,
				 xasprintf("%zu descendant%s", count, count > 1 ? "s" : ""));
	} else if (!options->no_inherit && (count = sweep_children(target, false))) {
		notice("the target has %zu child process%s already; add --children to record %s "
		       "too",
		       count, count > 1 ? "es" : "", count > 1 ? "them" : "it");
	}
}

static bool is_cgroup_folder(const char *path, uint64_t *id)
{
	struct statfs filesystem;
	struct stat status;

	if (statfs(path, &filesystem) || filesystem.f_type != CGROUP2_SUPER_MAGIC ||
	    stat(path, &status) || !S_ISDIR(status.st_mode))
		return false;
	*id = status.st_ino;
	return true;
}

/* By its full path, or from the root of the hierarchy as /proc/PID/cgroup and perf give it. */
static struct error *find_cgroup(struct target *target, const char *path)
{
	if (is_cgroup_folder(path, &target->cgroup_id)) {
		target->cgroup_path = xstrdup(path);
		return NULL;
	}

	FILE *mounts = setmntent("/proc/self/mounts", "re");
	bool mounted = false, found = false;

	for (struct mntent *mount; mounts && !found && (mount = getmntent(mounts));) {
		if (strcmp(mount->mnt_type, "cgroup2") != 0)
			continue;

		AUTO_FREE char *below = xasprintf("%s/%s", mount->mnt_dir, path);

		mounted = true;
		found = path[0] && is_cgroup_folder(below, &target->cgroup_id);
		if (found)
			target->cgroup_path = TAKE(below);
	}
	if (mounts)
		endmntent(mounts);
	if (found)
		return NULL;
	if (!mounted)
		return error_new("cannot record cgroup %s: no cgroup v2 hierarchy is mounted",
				 path);
	return error_new("cannot record cgroup %s: no such cgroup in the v2 hierarchy; "
			 "see the 0:: line of /proc/PID/cgroup",
			 path);
}

static struct error *check_cpus(const struct cpus *wanted)
{
	struct cpus online;

	TRY(cpus_read_online(&online));
	for (int cpu = -1; (cpu = cpus_next(wanted, cpu)) >= 0;) {
		if (!cpus_has(&online, cpu)) {
			AUTO_FREE char *list = cpus_format(&online);

			return error_new("cannot record CPU %d: the CPUs online are %s", cpu, list);
		}
	}
	return NULL;
}

/* Ids in /proc are taken to be those of our own namespace. */
static struct error *check_proc(void)
{
	char link[32] = "";

	if (readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
	    strtol(link, NULL, 10) == getpid())
		return NULL;
	return error_new("cannot record: /proc does not show this PID namespace; "
			 "mount it, as `unshare --mount-proc` does");
}

/* The kernel side's clock has no offset, and the two must agree. */
static struct error *check_clock(void)
{
	AUTO_FREE char *line = NULL;
	struct error *unreadable = kernel_file_read_line("/proc/self/timens_offsets", &line);

	error_destroy(unreadable);
	if (!line || !strpbrk(line + strcspn(line, " "), "123456789"))
		return NULL;
	return error_new("cannot record: this time namespace shifts CLOCK_MONOTONIC; "
			 "run offcpu outside it");
}

static struct error *add_command(struct target *target, char **command)
{
	TRY(launch_init(&target->launch, command));

	uint32_t pid = target->launch.pid;
	int pid_fd = (int)syscall(SYS_pidfd_open, pid, 0);

	vec_for_each(member, &target->members)
		member->awaited = false;
	vec_push(&target->members, (struct target_member){ .id = pid,
							   .pid = pid,
							   .whole_process = true,
							   .awaited = true,
							   .pid_fd = pid_fd });
	if (target->records_command)
		describe(target, xasprintf("%s (process %u)", command[0], pid));
	return NULL;
}

struct error *target_init(struct target *target, const struct target_options *options)
{
	bool listed = options->pids.count || options->tids.count;

	if (options->children && !options->pids.count)
		return error_usage("--children needs -p");
	if (listed && (options->everything || options->cgroup))
		return error_usage("-p and -t cannot be combined with -a or -G; choose one target");
	target->everything =
		!listed && (options->everything || options->cgroup || options->some_cpus);
	target->records_command = !listed && !target->everything;
	if (target->records_command && !options->command)
		return error_usage("nothing to record: give -p PID, -t TID, -G CGROUP, -a, -C CPUS "
				   "or -- COMMAND");
	TRY(check_proc());
	TRY(check_clock());
	vec_for_each(pid, &options->pids)
		TRY(add_member(target, *pid, true));
	if (options->pids.count)
		consider_children(target, options);
	vec_for_each(tid, &options->tids)
		TRY(add_member(target, *tid, false));
	if (options->cgroup) {
		TRY(find_cgroup(target, options->cgroup));
		describe(target, xasprintf("cgroup %s", options->cgroup));
	} else if (target->everything) {
		describe(target, xstrdup("all threads"));
	}
	if (options->some_cpus) {
		AUTO_FREE char *list = cpus_format(&options->cpus);

		TRY(check_cpus(&options->cpus));
		describe(target, xasprintf("on CPU %s", list));
	}
	return options->command ? add_command(target, options->command) : NULL;
}

void target_deinit(struct target *target)
{
	vec_for_each(member, &target->members)
		close_pointee(&member->pid_fd);
	vec_deinit(&target->members);
	launch_deinit(&target->launch);
	free(target->description);
	free(target->cgroup_path);
}

uint64_t target_follow_cgroup(struct target *target)
{
	if (target->cgroup_path)
		is_cgroup_folder(target->cgroup_path, &target->cgroup_id);
	return target->cgroup_id;
}

static bool has_gone(const struct target_member *member)
{
	struct pollfd exited = { .fd = member->pid_fd, .events = POLLIN };
	struct task_status status;

	if (member->pid_fd >= 0)
		return poll(&exited, 1, 0) > 0;
	if (!member->awaited)
		return syscall(SYS_sched_getscheduler, member->id) < 0 && errno == ESRCH;
	return !read_status(member->id, &status) || status.pid != member->pid ||
	       (is_dead(&status) && (!member->whole_process || status.thread_count <= 1));
}

const struct target_member *target_next_gone(struct target *target)
{
	vec_for_each(member, &target->members) {
		if (member->gone || !has_gone(member))
			continue;
		member->gone = true;
		close_pointee(&member->pid_fd);
		member->pid_fd = -1;
		return member;
	}
	return NULL;
}

bool target_has_ended(const struct target *target)
{
	vec_for_each(member, &target->members)
		if (member->awaited && !member->gone)
			return false;
	return target->members.count;
}

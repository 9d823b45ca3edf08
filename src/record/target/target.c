#include "record/target/target.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/common/kernel_file.h"
#include "record/target/cgroup.h"
#include "record/target/task_status.h"
#include "stacks/files/proc.h"

enum {
	/* The rest are looked up in /proc, so that descriptors do not run out. */
	PID_FDS_MOST = 256,
	/* With a last part of the same length, a recording can still hold it. */
	DESCRIPTION_LENGTH_MOST = 30000,
};

static void describe(struct target *target, char *part)
{
	AUTO_FREE char *before = target->description, *added = part;

	if (before && strlen(before) > DESCRIPTION_LENGTH_MOST)
		target->description = TAKE(before);
	else
		target->description = xasprintf("%s%s%.*s", before ?: "", before ? ", " : "",
						DESCRIPTION_LENGTH_MOST, added);
}

static bool has_process(const struct target *target, uint32_t pid)
{
	vec_for_each(member, &target->members)
		if (member->whole_process && member->pid == pid)
			return true;
	return false;
}

static void await_member(struct target *target, uint32_t id, uint32_t pid, bool whole_process)
{
	bool gets_fd = whole_process && target->members.count < PID_FDS_MOST;

	vec_push(&target->members,
		 (struct target_member){ .id = id,
					 .pid = pid,
					 .whole_process = whole_process,
					 .awaited = true,
					 .pid_fd = gets_fd ? (int)syscall(SYS_pidfd_open, id, 0)
							   : -1 });
}

static void add_named_member(struct target *target, const struct target_options *options,
			     const struct task_status *status, uint32_t tid)
{
	if (has_process(target, status->pid))
		return;

	AUTO_FREE char *line = options->command_lines ? proc_read_command_line(status->pid) : NULL;

	await_member(target, tid ?: status->pid, status->pid, !tid);
	target->thread_count += tid ? 1 : status->thread_count;
	describe(target, xasprintf("%s %u (%s)", tid ? "thread" : "process", tid ?: status->pid,
				   line ?: status->name));
}

static struct error *add_ids(struct target *target, const struct target_options *options,
			     const uint32_t *ids, size_t count, bool whole_process)
{
	const char *kind = whole_process ? "process" : "thread";

	for (size_t i = 0; i < count; i++) {
		struct task_status status;

		if (!task_status_read(ids[i], &status))
			return error_new("cannot record %s %u: no such %s", kind, ids[i], kind);
		if (status.pid == (uint32_t)getpid())
			return error_new("cannot record %s %u: that is offcpu itself", kind,
					 ids[i]);
		if (!task_status_has_exited(&status, whole_process))
			add_named_member(target, options, &status, whole_process ? 0 : ids[i]);
		/* pgrep lists zombies too. */
		else if (target->members.count || i + 1 < count)
			notice("%s %u has exited, and is left out", kind, ids[i]);
		else
			return error_new("cannot record %s %u: it has exited", kind, ids[i]);
	}
	return NULL;
}

static bool lists_process(const task_status_vec *statuses, uint32_t pid)
{
	vec_for_each(status, statuses)
		if (status->pid == pid)
			return true;
	return false;
}

static struct error *add_name(struct target *target, const struct target_options *options,
			      const char *name)
{
	CLEANUP(task_status_vec_deinit) task_status_vec found = task_status_find(name);

	if (!found.count && strchr("0123456789+", name[0]))
		return error_usage("'%s' is neither an id nor the name of a process", name);
	if (!found.count)
		return error_new("cannot record '%s': no process has that name; `ps -e` lists them",
				 name);
	/* A server's workers come along as its descendants. */
	vec_for_each(status, &found)
		if (!options->children || !lists_process(&found, status->parent_pid))
			add_named_member(target, options, status, 0);
	return NULL;
}

static size_t add_children(struct target *target)
{
	CLEANUP(task_status_vec_deinit) task_status_vec all = task_status_list();
	size_t known = target->members.count;

	vec_for_each(status, &all) {
		if (!has_process(target, status->parent_pid) || has_process(target, status->pid))
			continue;
		vec_push(&target->members, (struct target_member){ .id = status->pid,
								   .pid = status->pid,
								   .whole_process = true,
								   .pid_fd = -1 });
		target->thread_count += status->thread_count;
	}
	return target->members.count - known;
}

size_t target_add_descendants(struct target *target)
{
	/* A fork storm always has newer ones, which the hooks find. */
	enum {
		GENERATIONS_MOST = 32
	};
	size_t count = 0, added = 1;

	for (int generation = 0; added && generation < GENERATIONS_MOST; generation++)
		count += added = add_children(target);
	return count;
}

static struct error *add_listed(struct target *target, const struct target_options *options)
{
	vec_for_each(name, &options->names)
		TRY(add_name(target, options, *name));
	TRY(add_ids(target, options, options->pids.items, options->pids.count, true));

	size_t count = options->children ? target_add_descendants(target) : 0;

	if (count)
		describe(target, xasprintf("%zu descendant%s", count, count > 1 ? "s" : ""));
	return add_ids(target, options, options->tids.items, options->tids.count, false);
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

	vec_for_each(member, &target->members)
		member->awaited = false;
	await_member(target, pid, pid, true);
	if (target->records_command)
		describe(target, xasprintf("%s (process %u)", command[0], pid));
	return NULL;
}

struct error *target_init(struct target *target, const struct target_options *options)
{
	bool listed = target_options_name_processes(options) || options->tids.count;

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
	TRY(add_listed(target, options));
	if (options->cgroup) {
		TRY(cgroup_find(options->cgroup, &target->cgroup_path, &target->cgroup_id));
		describe(target, xasprintf("%s %s", options->is_container ? "container" : "cgroup",
					   options->cgroup));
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
		cgroup_read_id(target->cgroup_path, &target->cgroup_id);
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
	return !task_status_read(member->id, &status) || status.pid != member->pid ||
	       task_status_has_exited(&status, member->whole_process);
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

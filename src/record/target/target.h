/* The processes, threads or cgroup that the user named: checked, described and watched. */
#pragma once

#include "record/common/options.h"
#include "record/target/launch.h"

struct target_member {
	uint32_t id, pid;
	bool whole_process;
	bool gone;
	bool awaited; /* the recording ends when all of these have gone */
	int pid_fd;   /* readable once the process has exited; -1 if it is not watched that way */
};

struct target {
	VEC(struct target_member) members;
	size_t thread_count; /* of the members, when they were added */
	struct launch launch;
	bool records_command; /* else a command only sets how long to record */
	bool everything;      /* within the cgroup and the CPUs, if any are given */
	char *cgroup_path;
	uint64_t cgroup_id;
	char *description;
};

/* Fills a zeroed *target; deinit it after a failure too. */
MUST_CHECK struct error *target_init(struct target *target, const struct target_options *options);
void target_deinit(struct target *target);

/* Appends those that are not members yet, and returns how many. */
size_t target_add_descendants(struct target *target);

/* A service's restart makes its cgroup anew, with another id. Returns the present one, or 0. */
uint64_t target_follow_cgroup(struct target *target);

/* The next member that has gone since the last call, or NULL. */
const struct target_member *target_next_gone(struct target *target);
bool target_has_ended(const struct target *target);

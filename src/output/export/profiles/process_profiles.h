/* A recording as the servers of a fleet take it: time by process, each with its attributes. */
#pragma once

#include "output/export/export.h"
#include "output/export/profiles/attributes.h"

#define ATTRIBUTE_PROGRAM "process.executable.name"
#define ATTRIBUTE_CGROUP "process.linux.cgroup"

/* After the states: the waits of goroutines and async tasks, which are not thread time. */
enum {
	PROFILE_TASKS = STATE_COUNT,
	PROFILE_TYPE_COUNT,
	/* Pyroscope refuses a profile of more than 16,000. */
	PROFILE_SAMPLES_MOST = 15000,
};

/* A process, while it is in one cgroup. */
struct resource {
	attribute_list attributes; /* ATTRIBUTE_SERVICE is always among them */
	uint64_t recording_id;
	uint64_t start_unix_ns, end_unix_ns; /* of what was read of its recording */
};

struct stack_total {
	uint64_t ns;
	uint32_t resource;
	thread_index thread; /* NO_THREAD for PROFILE_TASKS */
	string_id comm, cgroup;
	stack_id stack;
	uint8_t type, reason, task_kind;
};

/* A part of a total. */
struct timed_value {
	uint64_t unix_ns, ns;
	uint32_t total;
	uint32_t profile; /* equal for those of one resource and type */
};

struct process_profiles {
	VEC(struct resource) resources;
	VEC(struct stack_total) totals;
	VEC(struct timed_value) values; /* by profile, then by time */
};

/* Scans the job's input into a zeroed *profiles; deinit that after a failure too. */
MUST_CHECK struct error *process_profiles_load(struct process_profiles *profiles,
					       struct export_job *job, bool with_values);
void process_profiles_deinit(struct process_profiles *profiles);

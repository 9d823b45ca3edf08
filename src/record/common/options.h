/* What to record, and how. */
#pragma once

#include "base/vec.h"
#include "record/common/cpus.h"
#include "store/record.h"

struct target_options {
	VEC(uint32_t) pids, tids;
	VEC(char *) names; /* of processes */
	const char *cgroup;
	bool is_container; /* `cgroup` is a container's id */
	bool everything;
	bool some_cpus;
	struct cpus cpus;
	bool no_inherit;
	bool children; /* also the descendants that exist already */
	/* Launched, and recorded unless there is another target. NULL, or ends with NULL. */
	char **command;
	bool until_exit;    /* of the command, whatever it leaves running */
	bool command_lines; /* arguments may be stored */
};

static inline bool target_options_name_processes(const struct target_options *target)
{
	return target->pids.count || target->names.count;
}

struct sampling_options {
	VEC(const char *) events;  /* each -e as typed; none for the default */
	uint64_t frequency_hz;     /* -F, or 0 */
	uint64_t period;           /* -c, or 0 */
	uint64_t budget_ppm;       /* --budget, in millionths, or 0 */
	const char *pmu_directory; /* NULL for the kernel's own, in sysfs */
	bool quiet;                /* about which event is the default here */
};

struct ring_options {
	uint64_t size; /* of each CPU's ring; 0 to choose */
	enum {
		WAKE_BY_DEFAULT,
		WAKE_BY_EVENTS,
		WAKE_BY_BYTES
	} wake;
	uint64_t wake_after;
};

/* What triggers besides waits and calls. */
enum trigger_work_kind {
	TRIGGER_SERVED_REQUEST,
	TRIGGER_MADE_REQUEST,
	TRIGGER_STALL
};

struct trigger_options {
	uint64_t after_ns; /* 0 for no trigger */
	VEC(char *) comms;
	uint64_t reasons; /* bits by enum reason */
	unsigned work;    /* bits by enum trigger_work_kind. With either, only those chosen count */
	uint64_t even_idle; /* those of them that count even if the thread only has no work */
};

/* Start from recorder_options_default(). */
struct recorder_options {
	struct target_options target;
	struct sampling_options sampling;
	struct ring_options rings;
	struct trigger_options trigger;
	VEC(const char *) spans;
	uint64_t duration_ns;   /* 0 for no end */
	uint64_t checkpoint_ns; /* between two checkpoints */
	uint64_t rotate_ns;     /* a checkpoint falls on each multiple of this too */
	uint64_t escalation_ns; /* for which a trigger switches the hooks on, with sample_only */
	uint64_t threshold_ns;
	uint32_t stack_bytes, max_frames;
	bool sample_only; /* no hook on switches, unless a trigger asks for them */
	bool goroutines;  /* are probed, not sampled */
	bool no_tasks;    /* are sampled */
	bool no_overhead;
	bool ignore_kernel_bugs;
	const char *command_line;
};

struct recorder_options recorder_options_default(void);
/* The one in force; 0 if the rates are fixed. */
uint32_t recorder_options_budget_ppm(const struct recorder_options *options);
void recorder_options_deinit(struct recorder_options *options);

/* Opens one event of a group on one CPU, and explains the kernel's refusals. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/vec.h"
#include "record/common/cpus.h"
#include "record/perf/event_syntax.h"

/* The PMUs of the CPU cores: one on most machines, one for each kind of core on hybrid ones. */

#define PMU_DIRECTORY "/sys/bus/event_source/devices"

struct pmu {
	char name[64];
	uint32_t type;
	struct cpus cpus;
};

typedef VEC(struct pmu) pmu_vec;

/* Replaces *pmus, ordered by name. A machine without counters has none. */
MUST_CHECK struct error *pmus_discover(const char *directory, pmu_vec *pmus);

/* NULL if none serves this CPU. */
const struct pmu *pmus_find(const pmu_vec *pmus, int cpu);

struct event_request {
	const struct event_spec *spec;
	int cpu;
	const struct pmu *pmu; /* that CPU's; NULL if it has none */
	bool hybrid;           /* other CPUs have another */
	int leader_fd;         /* -1 for the leader itself */
	/* For the leader. */
	bool has_members;
	uint64_t frequency_hz, period; /* one of them */
};

/* The event starts disabled, or follows its leader. *attr tells how it was opened.
 * The error's errnum is ENOENT if this machine cannot count the event in that way, and ENODEV if
 * the CPU is offline. */
MUST_CHECK struct error *event_open(const struct event_request *request,
				    struct perf_event_attr *attr, int *fd);

/* Why perf_event_open gives this process EACCES or EPERM, and what to do. */
struct error *event_explain_refusal(void);
/* Debian and Ubuntu have levels of kernel.perf_event_paranoid where CAP_PERFMON is too little. */
bool event_open_needs_admin(void);

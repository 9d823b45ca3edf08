/* The PMUs of the CPU cores: one on most machines, one for each kind of core on hybrid ones. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "record/common/cpus.h"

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

/* Sets of CPUs, written as the kernel and perf write them: "0-3,8". */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum {
	CPUS_MAX = 8192
};

struct cpus {
	uint64_t bits[CPUS_MAX / 64];
};

static inline bool cpus_has(const struct cpus *cpus, int cpu)
{
	return cpus->bits[cpu / 64] >> (cpu % 64) & 1;
}

static inline void cpus_add(struct cpus *cpus, int cpu)
{
	cpus->bits[cpu / 64] |= 1ULL << (cpu % 64);
}

/* The lowest CPU above `previous`, or -1. Start with -1. */
int cpus_next(const struct cpus *cpus, int previous);

MUST_CHECK struct error *cpus_parse(const char *text, struct cpus *cpus);
/* From a file of the kernel's, where the list may be empty. */
MUST_CHECK struct error *cpus_read(const char *path, struct cpus *cpus);
MUST_CHECK struct error *cpus_read_online(struct cpus *cpus);
/* The caller frees it. */
char *cpus_format(const struct cpus *cpus);

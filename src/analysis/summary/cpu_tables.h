/* The selected on-CPU samples, summed by stack and by function. */
#pragma once

#include "analysis/classify/selection.h"
#include "analysis/summary/sample_error.h"

struct cpu_group {
	stack_id stack; /* of a function: its innermost frame is that function */
	struct thread_counter threads;
	uint64_t ns, kernel_ns, behind_ns;
	struct sample_sums samples;
	uint64_t counters[COUNTERS_MAX];
};

/* Longest first. What the kernel does counts for the user function that it does it for. */
struct cpu_tables {
	VEC(struct cpu_group) stacks;
	VEC(struct cpu_group) functions;
	struct cpu_group all;
};

void cpu_tables_init(struct cpu_tables *tables, const struct selection *selection);
void cpu_tables_deinit(struct cpu_tables *tables);

/* Instructions per cycle; false unless both were counted. */
bool cpu_group_ipc(const struct cpu_group *group, const struct recording *recording, double *ipc);

/* Samples the waits of tasks that hold no thread, such as goroutines, from their process's memory.
 * All processes share one budget of CPU time. */
#pragma once

#include "record/tasks/task_source.h"

struct task_sampler {
	struct processes *processes;
	struct frames frames;
	struct notes notes;
	size_t max_frames;
	struct go_tracer *go_tracer;        /* if it is set, goroutines are probed instead */
	unsigned kinds;                     /* bits by enum task_kind */
	struct map versions;                /* by pid: of its space, when it was last looked at */
	VEC(struct task_process *) sampled; /* those that have tasks */
	uint64_t checkpoint_ns;             /* 0 before the first */
	uint64_t round_cost_ns;             /* a moving average */
	uint64_t spent_ns;                  /* on all rounds but those that met new tasks */
	uint64_t due_ns;                    /* UINT64_MAX while there is nothing to sample */
};

void task_sampler_init(struct task_sampler *sampler, struct processes *processes, unsigned kinds,
		       size_t max_frames);
void task_sampler_deinit(struct task_sampler *sampler);

/* Looks for processes that have come to run such a runtime. */
void task_sampler_discover(struct task_sampler *sampler);
/* Before the recording begins: reads the tasks that exist already. */
void task_sampler_prepare(struct task_sampler *sampler);
/* Samples if a round is due. `cut_ns` is the next checkpoint's instant. */
void task_sampler_step(struct task_sampler *sampler, uint64_t cut_ns);
/* Writes what lies before the checkpoint. */
void task_sampler_checkpoint(struct task_sampler *sampler, uint64_t cut_ns);
/* Right after a checkpoint. */
void task_sampler_migrate(struct task_sampler *sampler, const struct migration *migration);

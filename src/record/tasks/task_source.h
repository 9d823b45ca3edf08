/* What a runtime defines so that its waiting tasks are sampled. It also needs a row in the table of
 * task_sampler.c. */
#pragma once

#include <sys/param.h>

#include "record/decode/frames.h"
#include "record/tasks/task_tally.h"
#include "stacks/process/layout.h"

/* One process at one round. */
struct task_round {
	struct processes *processes;
	struct process *process;
	struct frames *frames; /* has the feed */
	struct task_tally *tally;
	struct notes *notes;
	size_t max_frames;
	struct go_tracer *go_tracer; /* NULL without --goroutines */
	/* The last checkpoint, and the time of this round. No time before the former is tallied. */
	uint64_t from_ns, now_ns;
	uint64_t previous_ns; /* of the last round; at least from_ns */
};

enum task_outcome {
	TASKS_SAMPLED,
	TASKS_MET,  /* sampled, with work that is done only once: it does not slow the pace */
	TASKS_NONE, /* and none will come: the process is gone, or its version is unknown */
};

struct task_source {
	enum task_kind kind;
	enum runtime runtime;
	/* `code` is of the runtime's file. Returns its state, or NULL to pass the process by. */
	void *(*create)(const struct task_round *round, const struct region *code);
	void (*destroy)(void *state);
	/* Tallies each task's wait for the time since that task was last tallied. */
	enum task_outcome (*sample)(void *state, const struct task_round *round);
	/* These two are only for a source that keeps waits from round to round. The first tallies
	 * them up to now_ns, and may be called when the process is NULL. */
	void (*settle)(void *state, const struct task_round *round);
	void (*migrate)(void *state, const struct migration *migration);
};

/* A command that the recorder started and saw end: what its duration was spent on. */
#pragma once

#include "analysis/graph/critical_path.h"

enum {
	LAUNCH_SLICES = 1000
};

/* The processes of one name, and their part of the critical path. */
struct launched_program {
	string_id name;
	uint64_t ns;
};

struct launched {
	thread_index thread; /* NO_THREAD if there is no such command; then all else is empty */
	struct interval interval;
	uint32_t cpus;
	double parallelism;                    /* the mean number of threads on a CPU */
	VEC(struct launched_program) programs; /* longest first */
	/* Whether it is built to do several things at once: it does so at times, is a pipeline,
	 * or runs many processes. */
	bool could_be_parallel;
	float wanted_cpus[LAUNCH_SLICES]; /* in each equal part of the interval */
};

/* The command's first thread, if its duration says how fast it is. That of a server does not, nor
 * that of a program that lets other threads work until a timer ends. Else NO_THREAD. */
thread_index launched_thread(const struct wait_graph *graph);

void launched_init(struct launched *launch, const struct wait_graph *graph);
void launched_deinit(struct launched *launch);

/* Whether just one thread wanted a CPU at that time, in a command that could use more. */
bool launched_is_serial_at(const struct launched *launch, uint64_t time_ns);

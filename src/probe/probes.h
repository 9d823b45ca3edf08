/* --span: places entry and return probes in the target's processes, and in no others. */
#pragma once

#include "probe/probe_site.h"
#include "probe/span_notes.h"
#include "record/bpf/programs.h"
#include "record/decode/processes.h"

struct span_site {
	struct probe_site site;
	uint32_t function; /* its place among the --span options */
};

/* A zeroed one has no spans. */
struct probes {
	struct programs *programs;
	struct feed *feed;
	struct span_notes *notes;
	VEC(struct span_site) sites;
	struct map probed; /* by pid */
	bool warned_of_failure, warned_of_forks;
};

/* Finds the functions and probes the target's processes. */
MUST_CHECK struct error *probes_init(struct probes *probes, const struct recorder_options *options,
				     const struct target *target, struct programs *programs,
				     struct processes *processes, struct span_notes *notes);
void probes_deinit(struct probes *probes);

/* A new child process. Its calls are timed from now on. */
void probes_follow_fork(struct probes *probes, uint32_t pid);
/* Removes the probes of the processes that have gone. */
void probes_tidy(struct probes *probes, const struct processes *processes);

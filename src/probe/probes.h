/* --span: places entry and return probes in the target's processes, and in no others. */
#pragma once

#include "probe/probe_site.h"
#include "probe/span_notes.h"

struct bpf_program;

struct probe_target {
	uint32_t pid;
	bool required; /* else a failure to probe it is only noted */
	/* One of the two: a command that has yet to start has no address space. */
	const char *program;
	struct space *space;
};

typedef VEC(struct probe_target) probe_target_vec;

struct span_site {
	struct probe_site site;
	uint32_t function; /* its place among the --span options */
};

/* A zeroed one has no spans. */
struct probes {
	const struct bpf_program *on_entry, *on_exit;
	struct span_notes *notes;
	VEC(struct span_site) sites;
	struct map probed; /* by pid */
	bool warned_of_failure, warned_of_forks;
};

/* Finds the functions that `notes` names, and probes the targets. */
MUST_CHECK struct error *probes_init(struct probes *probes, const probe_target_vec *targets,
				     const struct bpf_program *on_entry,
				     const struct bpf_program *on_exit, struct span_notes *notes);
void probes_deinit(struct probes *probes);

/* One probe of any kind, which stays as long as the process's others. */
MUST_CHECK struct error *probes_add(struct probes *probes, const struct bpf_program *hook,
				    uint32_t pid, int path_fd, uint64_t file_offset,
				    uint64_t cookie);

/* A new child process. Its calls are timed from now on. */
void probes_follow_fork(struct probes *probes, uint32_t pid);
/* Removes the probes of the processes whose pids are no keys of `living`. */
void probes_tidy(struct probes *probes, const struct map *living);

/* Finds where to put the probes on a function's entry and exits. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "stacks/function_exits.h"
#include "stacks/space.h"

struct probe_site {
	int fd; /* the file, open, so that /proc/self/fd names it whatever became of its path */
	uint64_t file_offset;
	struct function_exits exits;
};

typedef VEC(struct probe_site) probe_site_vec;

/* Both append every definition of `function` (plain, mangled or demangled). They fail with the
 * nearest names if there is none, and refuse where a probe would break the program. */
MUST_CHECK struct error *probe_sites_in_space(struct space *space, const char *function,
					      probe_site_vec *sites);
/* For a program that has not started: searches it and the libraries that it needs. */
MUST_CHECK struct error *probe_sites_in_program(const char *path, const char *function,
						probe_site_vec *sites);
void probe_sites_deinit(probe_site_vec *sites);

/* Finds where to put the entry and return probes of a function. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "stacks/space.h"

struct probe_site {
	int fd; /* the file, open, so that /proc/self/fd names it whatever became of its path */
	uint64_t file_offset;
};

typedef VEC(struct probe_site) probe_site_vec;

/* Both append every definition of `function` (plain, mangled or demangled). They fail with the
 * nearest names if there is none, and refuse where a return probe would break the program: in Go,
 * and where a C++ exception or a Rust panic could unwind through it. */
MUST_CHECK struct error *probe_sites_in_space(struct space *space, const char *function,
					      probe_site_vec *sites);
/* For a program that has not started: searches it and the libraries that it needs. */
MUST_CHECK struct error *probe_sites_in_program(const char *path, const char *function,
						probe_site_vec *sites);
void probe_sites_deinit(probe_site_vec *sites);

/* Finds where to put the probes on a function's entry and exits. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "probe/function_exits.h"
#include "stacks/process/space.h"

struct probe_site {
	int fd; /* O_PATH, so that /proc/self/fd names it whatever became of its path */
	uint64_t file_offset;
	struct function_exits exits;
};

struct probe_sites {
	VEC(struct probe_site) list;
	char *omission;  /* why they will not see all calls, if that is known */
	bool is_defined; /* even if it was refused */
};

/* Both fill a zeroed `sites` with the definitions of `function` (plain, mangled or demangled) that
 * are safe to probe. They fail if none is, or with the nearest names if there is none. */
MUST_CHECK struct error *probe_sites_in_space(struct space *space, const char *function,
					      struct probe_sites *sites);
/* For a program that has not started: searches it and the libraries that it needs. */
MUST_CHECK struct error *probe_sites_in_program(const char *path, const char *function,
						struct probe_sites *sites);
void probe_sites_deinit(struct probe_sites *sites);

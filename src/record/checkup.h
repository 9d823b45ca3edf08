/* Tries everything that a recording may need, on this kernel and as this user. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/vec.h"

enum verdict {
	VERDICT_OK,
	VERDICT_LIMITED,  /* recording works, with less */
	VERDICT_FAILED,   /* recording cannot work */
	VERDICT_UNTESTED, /* an earlier failure is in the way */
	VERDICT_COUNT
};

struct check {
	const char *name;
	enum verdict verdict;
	char *detail; /* what was found; for a shortfall also what it costs and how to fix it */
};

typedef VEC(struct check) check_vec;

void checkup_run(check_vec *checks, bool ignore_kernel_bugs);
void checkup_deinit(check_vec *checks);

/* A recording that is thrown away, to learn whether `record` would work. */

/* Records an idle child for a moment, and returns the error that `record` would give. Like any
 * recording, it leaves this process with fewer capabilities. */
MUST_CHECK struct error *trial_record(bool ignore_kernel_bugs);

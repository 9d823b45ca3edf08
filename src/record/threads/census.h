/* A checkpoint's view of all threads: their accounts at its instant, and their open waits. */
#pragma once

#include "record/threads/open_waits.h"

struct census {
	struct intake *intake;
	byte_vec buffer;
	thread_status_vec statuses;
	struct open_waits open_waits;
};

void census_init(struct census *census, struct intake *intake);
void census_deinit(struct census *census);

/* Once the intake's cut has passed: fills `statuses`, and drains the rings. */
MUST_CHECK struct error *census_take(struct census *census);

/* The same, for the last checkpoint. The iterator misses a thread from when it loses its id until
 * its last switch, which can be long on a busy machine; this waits for such threads. */
MUST_CHECK struct error *census_take_last(struct census *census);

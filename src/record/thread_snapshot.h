/* A checkpoint's view of all threads: their accounts at its instant, and their open waits. */
#pragma once

#include "record/intake.h"
#include "record/threads/open_waits.h"

struct thread_snapshot {
	struct intake *intake;
	struct programs *programs;
	struct processes *processes;
	const struct thread_table *threads;
	byte_vec buffer;
	thread_status_vec statuses;
	struct open_waits open_waits;
};

void thread_snapshot_init(struct thread_snapshot *snapshot, struct intake *intake);
void thread_snapshot_deinit(struct thread_snapshot *snapshot);

/* Once the intake's cut has passed: fills `statuses`, and drains the rings. */
MUST_CHECK struct error *thread_snapshot_take(struct thread_snapshot *snapshot);

/* The same, for the last checkpoint. The iterator misses a thread from when it loses its id until
 * its last switch, which can be long on a busy machine; this waits for such threads. */
MUST_CHECK struct error *thread_snapshot_take_last(struct thread_snapshot *snapshot);

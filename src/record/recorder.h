/* The recorder, in phases: create, start, step until it is over, finish. */
#pragma once

#include "record/common/feed.h"
#include "record/common/options.h"

struct recorder;

struct recorder_progress {
	const char *target, *sampling_event;
	uint64_t elapsed_ns;
	uint64_t threads, waits, short_waits, samples, spans, wakeups;
	uint64_t lost[LOSS_COUNT];
	uint64_t threshold_ns; /* now */
};

/* Checks the options and the target, and forks the command if there is one, so call it before
 * changing how signals are handled. The options must outlive it. Destroy it after a failure too. */
MUST_CHECK struct error *recorder_create(const struct recorder_options *options,
					 struct recorder **recorder);
/* Detaches everything. A launched command runs on. */
void recorder_destroy(struct recorder *recorder);

/* What the records' ids refer to, until the consumer is handed another. */
struct catalog *recorder_catalog(struct recorder *recorder);

/* Arms everything, lets the command run, and puts the records up to the first checkpoint. */
MUST_CHECK struct error *recorder_start(struct recorder *recorder, const struct consumer *consumer);

/* Makes recorder_step() return as soon as this descriptor is readable. */
MUST_CHECK struct error *recorder_watch(struct recorder *recorder, int fd);

/* Waits a tenth of a second at most, drains the rings, and makes a checkpoint if one is due.
 * Sets *over once the duration has passed, or the target has exited: a command with all that it
 * started. */
MUST_CHECK struct error *recorder_step(struct recorder *recorder, bool *over);

/* A checkpoint out of turn. */
MUST_CHECK struct error *recorder_checkpoint(struct recorder *recorder);

/* What has fired the trigger since the last call, or NULL. The caller frees it. With
 * --sample-only it is held back while the hooks are on, unless the recording is over. */
char *recorder_take_trigger(struct recorder *recorder, bool is_over);

void recorder_note(struct recorder *recorder, const char *text);

/* The last checkpoint, and END. */
MUST_CHECK struct error *recorder_finish(struct recorder *recorder);
/* Afterwards: the command's exit status, as launch_finish() gives it; 0 without a command. */
int recorder_end_command(struct recorder *recorder, bool was_interrupted);
/* Or instead: destroys the recorder, and lets the command run on as launch_await() does, for as
 * long as the duration allows. */
int recorder_await_command(struct recorder *recorder, int signal_fd);

struct recorder_progress recorder_progress(const struct recorder *recorder);

/* A command that is forked early and held before its exec until the recorder is armed. If the
 * recorder dies first, it exits without running. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* A zeroed one has no command. */
struct launch {
	pid_t pid;
	char *path; /* as found on PATH */
	const char *name;
	int release_fd, failure_fd;
	bool released;
};

MUST_CHECK struct error *launch_init(struct launch *launch, char **command);
/* Reaps a command that was never released; a running one runs on. */
void launch_deinit(struct launch *launch);

/* Returns once the exec has succeeded or failed. */
MUST_CHECK struct error *launch_release(struct launch *launch);

/* The command's exit status as a shell gives it. One that is still running is sent SIGTERM, as
 * perf does, and then counts as 0. After a SIGINT, which it has most likely had too, it first
 * gets time to end in its own way. */
int launch_finish(struct launch *launch, bool was_interrupted);

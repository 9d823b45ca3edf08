/* A command that is forked early and held before its exec until the recorder is armed. If the
 * recorder dies first, it exits without running. */
#pragma once

#include <stdint.h>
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

enum launch_ending {
	LAUNCH_STOPPED,
	/* By a SIGINT, which the command has most likely had too: it gets time to act on that. */
	LAUNCH_INTERRUPTED,
	LAUNCH_TIME_IS_UP,
};

/* The command's exit status as a shell gives it. One that is still running is sent SIGTERM, as
 * perf does, with a notice, and then counts as 0. */
int launch_finish(struct launch *launch, enum launch_ending ending);
/* The same for a released command, which first runs on until it ends, that instant comes, or the
 * signalfd has a signal other than SIGUSR2. */
int launch_await(struct launch *launch, int signal_fd, uint64_t until_ns);

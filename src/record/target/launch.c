#include "record/target/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

static int why_not_runnable(const char *path)
{
	struct stat status;

	if (stat(path, &status) || access(path, X_OK))
		return errno;
	return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

static struct error *find_program(const char *name, char **path)
{
	if (strchr(name, '/')) {
		int errnum = why_not_runnable(name);

		*path = xstrdup(name);
		return errnum ? error_os(errnum, "cannot run %s", name) : NULL;
	}

	AUTO_FREE char *folders = xstrdup(getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin");

	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *candidate = xasprintf("%s/%s", folder[0] ? folder : ".", name);

		if (!why_not_runnable(candidate)) {
			*path = TAKE(candidate);
			return NULL;
		}
	}
	return error_new("cannot run %s: no such command on PATH", name);
}

static _Noreturn void run_when_released(const char *path, char **command, int release_fd,
					int failure_fd)
{
	char byte;

	if (read(release_fd, &byte, 1) == 1) {
		execvp(path, command);

		int errnum = errno;

		if (write(failure_fd, &errnum, sizeof(errnum)) < 0)
			_exit(126);
	}
	_exit(127);
}

struct error *launch_init(struct launch *launch, char **command)
{
	int release[2], failure[2];

	launch->name = command[0];
	TRY(find_program(command[0], &launch->path));
	if (pipe2(release, O_CLOEXEC))
		return error_os(errno, "cannot run %s", command[0]);

	AUTO_CLOSE int held_fd = release[0], release_fd = release[1];

	if (pipe2(failure, O_CLOEXEC))
		return error_os(errno, "cannot run %s", command[0]);

	AUTO_CLOSE int failure_fd = failure[0], tell_fd = failure[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_os(errno, "cannot run %s", command[0]);
	if (!pid) {
		close(release_fd);
		run_when_released(launch->path, command, held_fd, tell_fd);
	}
	/* An inherited SIG_IGN would discard the exit status. */
	signal(SIGCHLD, SIG_DFL);
	launch->pid = pid;
	launch->release_fd = TAKE_FD(release_fd);
	launch->failure_fd = TAKE_FD(failure_fd);
	return NULL;
}

void launch_deinit(struct launch *launch)
{
	if (launch->pid) {
		close(launch->release_fd);
		close(launch->failure_fd);
		if (!launch->released)
			waitpid(launch->pid, NULL, 0);
	}
	free(launch->path);
	*launch = (struct launch){ 0 };
}

struct error *launch_release(struct launch *launch)
{
	int errnum = 0;

	if (write(launch->release_fd, "", 1) != 1)
		return error_os(errno, "cannot run %s", launch->name);
	if (TEMP_FAILURE_RETRY(read(launch->failure_fd, &errnum, sizeof(errnum))) > 0)
		return error_os(errnum, "cannot run %s", launch->name);
	launch->released = true;
	return NULL;
}

static bool ends_within(const struct launch *launch, unsigned patience_ms, int *status)
{
	enum {
		STEP_MS = 10
	};

	for (unsigned waited_ms = 0; !waitpid(launch->pid, status, WNOHANG); waited_ms += STEP_MS) {
		if (waited_ms >= patience_ms)
			return false;
		usleep(STEP_MS * 1000);
	}
	return true;
}

static int shell_status(int status)
{
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

int launch_finish(struct launch *launch, enum launch_ending ending)
{
	enum {
		PATIENCE_MS = 3000
	};
	int status = 0;

	if (!launch->released)
		return 0;
	if (ends_within(launch, ending == LAUNCH_INTERRUPTED ? PATIENCE_MS : 0, &status))
		return shell_status(status);
	notice("%s, so %s (process %d) is ended with SIGTERM",
	       ending == LAUNCH_TIME_IS_UP ? "the time given with -d is up" : "offcpu was stopped",
	       launch->name, launch->pid);
	kill(launch->pid, SIGTERM);
	if (!ends_within(launch, PATIENCE_MS, &status))
		notice("%s (process %d) is still running", launch->name, launch->pid);
	return 0;
}

int launch_await(struct launch *launch, int signal_fd, uint64_t until_ns)
{
	enum {
		STEP_MS = 50
	};
	struct pollfd signals = { .fd = signal_fd, .events = POLLIN };
	struct signalfd_siginfo received;
	int status = 0;

	for (bool is_first = true; !ends_within(launch, 0, &status); is_first = false) {
		if (clock_ns(CLOCK_MONOTONIC) >= until_ns)
			return launch_finish(launch, LAUNCH_TIME_IS_UP);
		if (is_first)
			notice("%s (process %d) runs on, unrecorded; waiting for it to end",
			       launch->name, launch->pid);
		if (poll(&signals, 1, STEP_MS) > 0 &&
		    read(signal_fd, &received, sizeof(received)) > 0 &&
		    received.ssi_signo != SIGUSR2)
			return launch_finish(launch, received.ssi_signo == SIGINT
							     ? LAUNCH_INTERRUPTED
							     : LAUNCH_STOPPED);
	}
	return shell_status(status);
}

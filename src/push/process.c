#include "push/process.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "stacks/helper/sandbox.h"
#include "store/safe_path.h"

static sigset_t stop_signals;

/* That of the first file, or else whose a recording would be that we made now. */
static struct stat find_owner(const path_needs *needs)
{
	struct stat status;

	vec_for_each(need, needs)
		if (!stat(need->path, &status) && S_ISREG(status.st_mode))
			return status;
	status = (struct stat){ 0 };
	sudo_invoker(&status.st_uid, &status.st_gid);
	return status;
}

static bool give_up_all(const struct stat *owner)
{
	if (!geteuid() && owner->st_uid &&
	    (setgroups(0, NULL) || setgid(owner->st_gid) || setuid(owner->st_uid)))
		return false;
	return sandbox_keep_capabilities(0);
}

/* Tried in a child, since there is no way back. */
static bool needs_no_privilege(const path_needs *needs, const struct stat *owner)
{
	pid_t child = fork();
	int status = -1;

	if (child) {
		waitpid(child, &status, 0);
		return !status;
	}
	if (!give_up_all(owner))
		_exit(EXIT_FAILURE);
	vec_for_each(need, needs)
		if (access(need->path, need->mode) && errno == EACCES)
			_exit(EXIT_FAILURE);
	_exit(EXIT_SUCCESS);
}

struct error *process_drop_privileges(const path_needs *needs)
{
	struct stat owner = find_owner(needs);

	/* If that is ignored, no child's status can be had. */
	signal(SIGCHLD, SIG_DFL);

	bool dropped = needs_no_privilege(needs, &owner)
			       ? give_up_all(&owner)
			       : sandbox_keep_capabilities(1ULL << CAP_DAC_OVERRIDE |
							   1ULL << CAP_DAC_READ_SEARCH);

	/* This keeps tokens out of core dumps and /proc/PID/environ. */
	if (!dropped || prctl(PR_SET_DUMPABLE, 0))
		return error_os(errno, "cannot give up privileges");
	return NULL;
}

void process_catch_stop(void)
{
	sigemptyset(&stop_signals);
	sigaddset(&stop_signals, SIGINT);
	sigaddset(&stop_signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop_signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

bool process_sleep_until_stop(uint64_t ns)
{
	static bool was_asked;
	struct timespec length = { .tv_sec = (time_t)(ns / NS_PER_S),
				   .tv_nsec = (long)(ns % NS_PER_S) };

	was_asked = was_asked || TEMP_FAILURE_RETRY(sigtimedwait(&stop_signals, NULL, &length)) > 0;
	return was_asked;
}

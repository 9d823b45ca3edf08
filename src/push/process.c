#include "push/process.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/units.h"
#include "stacks/helper/sandbox.h"

static sigset_t stop_signals;

struct error *process_drop_privileges(const struct stat *file)
{
	if (!geteuid() && file->st_uid &&
	    (setgroups(0, NULL) || setgid(file->st_gid) || setuid(file->st_uid)))
		return error_os(errno, "cannot become user %u, who owns the recordings",
				file->st_uid);
	/* The second keeps tokens out of core dumps and /proc/PID/environ. */
	if (!sandbox_keep_capabilities(0) || prctl(PR_SET_DUMPABLE, 0))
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
	signal(SIGCHLD, SIG_DFL);
}

bool process_sleep_until_stop(uint64_t ns)
{
	static bool was_asked;
	struct timespec length = { .tv_sec = (time_t)(ns / NS_PER_S),
				   .tv_nsec = (long)(ns % NS_PER_S) };

	was_asked = was_asked || TEMP_FAILURE_RETRY(sigtimedwait(&stop_signals, NULL, &length)) > 0;
	return was_asked;
}

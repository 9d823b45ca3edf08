#include "record/trial.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/recorder.h"
#include "record/recorder_state.h"

static struct error *discard(void *context __attribute__((unused)),
			     const struct record *record __attribute__((unused)))
{
	return NULL;
}

static struct error *record_process(pid_t pid, bool ignore_kernel_bugs)
{
	CLEANUP(recorder_options_deinit)
	struct recorder_options options = recorder_options_default();
	struct recorder *recorder = NULL;

	options.command_line = "offcpu check";
	options.ignore_kernel_bugs = ignore_kernel_bugs;
	options.sampling.quiet = true;
	vec_push(&options.target.pids, pid);

	struct error *error = recorder_create(&options, &recorder);

	if (!error)
		error = recorder_start(recorder, &(struct consumer){ .put = discard });
	if (!error)
		error = programs_try_walkers(recorder->programs);
	if (!error)
		error = recorder_finish(recorder);
	recorder_destroy(recorder);
	return error;
}

struct error *trial_record(bool ignore_kernel_bugs)
{
	pid_t parent = getpid(), child = fork();

	if (child < 0)
		return error_os(errno, "cannot start a process to record");
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		while (getppid() == parent)
			pause();
		_exit(0);
	}

	struct error *error = record_process(child, ignore_kernel_bugs);

	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return error;
}

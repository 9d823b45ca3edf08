#include "base/stop_signals.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/give_up.h"
#include "base/units.h"

enum {
	LOOK_MS = 100,
	/* How long the main thread may sleep in one call. It is less once the user insists. */
	STUCK_MS = 5000,
	STUCK_IF_REPEATED_MS = 500,
	/* `timeout` and sudo send one signal twice. */
	REPEAT_AFTER_MS = 300,
	/* For a main thread that runs but does not finish. */
	IN_ALL_MS = 30000,
};

static struct {
	int signal_fd, forward_fd;
	clockid_t main_clock;
	_Atomic uint64_t asked_ns;
	_Atomic int exit_status; /* -1 until the work is done */
} watch = { .exit_status = -1 };

bool stop_was_asked(void)
{
	return watch.asked_ns;
}

void stop_set_finished(int exit_status)
{
	watch.exit_status = exit_status;
}

static uint64_t ms_since(uint64_t time_ns)
{
	return (clock_ns(CLOCK_MONOTONIC) - time_ns) / NS_PER_MS;
}

/* Returns whether one came that asks to stop. */
static bool forward_signal(int patience_ms)
{
	struct pollfd pending = { .fd = watch.signal_fd, .events = POLLIN };
	struct signalfd_siginfo received;

	if (poll(&pending, 1, patience_ms) <= 0 ||
	    read(watch.signal_fd, &received, sizeof(received)) != sizeof(received))
		return false;
	if (received.ssi_signo != SIGUSR2 && !watch.asked_ns)
		watch.asked_ns = clock_ns(CLOCK_MONOTONIC);
	(void)!write(watch.forward_fd, &received, sizeof(received));
	return received.ssi_signo != SIGUSR2;
}

static void await_being_stuck(void)
{
	uint64_t cpu_ns = clock_ns(watch.main_clock), ran_ns = watch.asked_ns;
	uint64_t patience_ms = STUCK_MS;

	while (ms_since(ran_ns) < patience_ms && ms_since(watch.asked_ns) < IN_ALL_MS) {
		if (forward_signal(LOOK_MS) && ms_since(watch.asked_ns) > REPEAT_AFTER_MS)
			patience_ms = STUCK_IF_REPEATED_MS;
		if (clock_ns(watch.main_clock) != cpu_ns) {
			cpu_ns = clock_ns(watch.main_clock);
			ran_ns = clock_ns(CLOCK_MONOTONIC);
		}
	}
}

/* Capabilities are each thread's own, so this one would keep those that the recorder gives up. */
static void drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	syscall(SYS_capset, &header, none);
}

static void *watch_over(void *unused)
{
	struct pollfd room = { .fd = STDERR_FILENO, .events = POLLOUT };
	sigset_t all;

	(void)unused;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	drop_capabilities();
	while (!forward_signal(-1))
		;
	await_being_stuck();
	if (watch.exit_status >= 0)
		_exit(watch.exit_status);
	/* Stderr may be what it is stuck on. */
	if (poll(&room, 1, 0) <= 0)
		_exit(1);
	give_up("stuck after the signal to stop, so ending now; any recording is incomplete");
}

struct error *stop_signals_catch(int other, int *fd)
{
	struct sigaction hangup;
	sigset_t caught;
	pthread_t thread;
	int ends[2];

	sigemptyset(&caught);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	sigaddset(&caught, other);
	/* Unless we run under nohup. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&caught, SIGHUP);
	watch.signal_fd = signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
	if (watch.signal_fd < 0 || pipe2(ends, O_NONBLOCK | O_CLOEXEC))
		return error_os(errno, "cannot catch signals");
	*fd = ends[0];
	watch.forward_fd = ends[1];

	int errnum = pthread_sigmask(SIG_BLOCK, &caught, NULL)
			     ?: pthread_getcpuclockid(pthread_self(), &watch.main_clock)
			     ?: pthread_create(&thread, NULL, watch_over, NULL)
			     ?: pthread_detach(thread);

	return errnum ? error_os(errnum, "cannot catch signals") : NULL;
}

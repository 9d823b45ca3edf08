#include "record/perf/spiller.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/units.h"
#include "stacks/helper/sandbox.h"

/* Half of the smallest default ring lasts this long at 50 MB/s from one CPU. */
#define PERIOD_NS (5 * NS_PER_MS)

/* It cannot wait for the rings instead: the kernel gives each wake-up to only one poller. */
static void *run(void *context)
{
	struct spiller *spiller = context;
	uint64_t expirations;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	/* Where the recorder could raise its own priority. Among thousands of runnable threads no
	 * niceness gets a turn in time, and this one only copies. */
	if (getpriority(PRIO_PROCESS, 0) < 0)
		sched_setscheduler(0, SCHED_RR, &(struct sched_param){ .sched_priority = 1 });
	sandbox_keep_capabilities(0);
	while (spiller->running) {
		if (read(spiller->timer_fd, &expirations, sizeof(expirations)) < 0)
			continue;
		spiller_lock(spiller);
		spiller->spill(spiller->context);
		spiller_unlock(spiller);
	}
	return NULL;
}

static void set_period(const struct spiller *spiller, long ns)
{
	const struct itimerspec timer = { .it_value.tv_nsec = ns, .it_interval.tv_nsec = ns };

	timerfd_settime(spiller->timer_fd, 0, &timer, NULL);
}

struct error *spiller_start(struct spiller *spiller, void (*spill)(void *context), void *context)
{
	pthread_mutexattr_t inheriting;

	*spiller = (struct spiller){ .spill = spill,
				     .context = context,
				     .timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC) };
	if (spiller->timer_fd < 0)
		return error_os(errno, "cannot create a timer");
	/* The recorder may have a real-time priority, and takes the lock again for each event. */
	pthread_mutexattr_init(&inheriting);
	pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
	spiller->running = true;

	int errnum = pthread_mutex_init(&spiller->lock, &inheriting)
			     ?: pthread_create(&spiller->thread, NULL, run, spiller);

	if (errnum) {
		close(spiller->timer_fd);
		*spiller = (struct spiller){ 0 };
		return error_os(errnum, "cannot start a thread");
	}
	spiller_switch(spiller, true);
	return NULL;
}

void spiller_stop(struct spiller *spiller)
{
	if (!atomic_exchange(&spiller->running, false))
		return;
	set_period(spiller, NS_PER_US);
	pthread_join(spiller->thread, NULL);
	close(spiller->timer_fd);
}

void spiller_switch(struct spiller *spiller, bool on)
{
	set_period(spiller, on ? PERIOD_NS : 0);
}

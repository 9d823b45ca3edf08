#include "stacks/symbols/time_limit.h"

#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include "base/units.h"

static __thread sigjmp_buf time_is_up;
static __thread volatile sig_atomic_t at_work;

static void on_alarm(int number)
{
	(void)number;
	if (at_work)
		siglongjmp(time_is_up, 1);
}

static bool run_until_alarm(timer_t timer, uint64_t cpu_ns, void (*work)(void *context),
			    void *context)
{
	struct itimerspec once = { .it_value = { (time_t)(cpu_ns / NS_PER_S),
						 (long)(cpu_ns % NS_PER_S) } };

	if (sigsetjmp(time_is_up, false))
		return false;
	at_work = true;
	if (timer_settime(timer, 0, &once, NULL))
		return false;
	work(context);
	return true;
}

bool time_limit_run(uint64_t cpu_ns, void (*work)(void *context), void *context)
{
	const struct sigaction action = { .sa_handler = on_alarm, .sa_flags = SA_RESTART };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM };
	sigset_t alarm, earlier_mask;
	timer_t timer;

	event._sigev_un._tid = gettid();
	if (sigaction(SIGVTALRM, &action, NULL) ||
	    timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer))
		return false;
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGVTALRM);
	pthread_sigmask(SIG_UNBLOCK, &alarm, &earlier_mask);

	bool done = run_until_alarm(timer, cpu_ns, work, context);

	at_work = false;
	timer_delete(timer);
	pthread_sigmask(SIG_SETMASK, &earlier_mask, NULL);
	return done;
}

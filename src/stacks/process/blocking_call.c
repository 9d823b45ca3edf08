#include "stacks/process/blocking_call.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/map.h"
#include "base/memory.h"
#include "base/units.h"

enum {
	CHECK_MS = 50,
	/* Bounds work that gets the lock again and again, each time after a long wait. */
	BLOCKED_CHECKS_MOST = 40,
	STACK_BYTES = 256 << 10,
};

struct runner {
	pthread_t thread;
	pid_t tid;
	pthread_cond_t changed;
	struct blocking_call blocking_call;
	enum {
		RUNNER_SPARE,
		RUNNER_AT_WORK,
		RUNNER_LEFT_BEHIND,
		RUNNER_DISMISSED
	} state;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct runner *spare;
static struct map left_behind; /* by pid */

static void free_runner(struct runner *runner)
{
	pthread_cond_destroy(&runner->changed);
	free(runner);
}

static void *serve(void *pointer)
{
	struct runner *runner = pointer;

	pthread_mutex_lock(&lock);
	runner->tid = gettid();
	while (runner->state == RUNNER_SPARE || runner->state == RUNNER_AT_WORK) {
		if (runner->state == RUNNER_SPARE) {
			pthread_cond_wait(&runner->changed, &lock);
			continue;
		}
		pthread_mutex_unlock(&lock);
		runner->blocking_call.work(runner->blocking_call.job);
		pthread_mutex_lock(&lock);
		if (runner->state == RUNNER_AT_WORK) {
			runner->state = RUNNER_SPARE;
			pthread_cond_signal(&runner->changed);
		}
	}
	if (runner->state == RUNNER_LEFT_BEHIND) {
		map_remove(&left_behind, runner->blocking_call.pid);
		runner->blocking_call.discard(runner->blocking_call.job);
		free_runner(runner);
	}
	pthread_mutex_unlock(&lock);
	return NULL;
}

/* NULL if no thread is to be had. */
static struct runner *hire(void)
{
	struct runner *runner = xcalloc(1, sizeof(*runner));
	pthread_attr_t attributes;
	sigset_t all;

	pthread_cond_init(&runner->changed, NULL);
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setsigmask_np(&attributes, &all);
	if (pthread_create(&runner->thread, &attributes, serve, runner))
		free_runner(TAKE(runner));
	pthread_attr_destroy(&attributes);
	return runner;
}

/* As against waiting for a CPU, which says nothing about the process. */
static bool is_blocked(const struct runner *runner)
{
	AUTO_FREE char *path = xasprintf("/proc/self/task/%d/stat", runner->tid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[64] = "";

	if (!runner->tid)
		return false;
	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return true;

	const char *name_end = strrchr(text, ')');

	return !name_end || name_end[strlen(") ")] != 'R';
}

static uint64_t cpu_ns_of(const struct runner *runner)
{
	clockid_t clock;

	return pthread_getcpuclockid(runner->thread, &clock) ? 0 : clock_ns(clock);
}

static bool await(struct runner *runner)
{
	uint64_t last_cpu_ns = UINT64_MAX;

	for (int blocked_checks = 0; blocked_checks < BLOCKED_CHECKS_MOST;) {
		uint64_t until_ns = clock_ns(CLOCK_MONOTONIC) + CHECK_MS * NS_PER_MS;
		struct timespec until = { (time_t)(until_ns / NS_PER_S),
					  (long)(until_ns % NS_PER_S) };

		while (runner->state == RUNNER_AT_WORK &&
		       !pthread_cond_clockwait(&runner->changed, &lock, CLOCK_MONOTONIC, &until))
			;
		if (runner->state != RUNNER_AT_WORK)
			return true;
		if (!is_blocked(runner))
			continue;
		if (cpu_ns_of(runner) == last_cpu_ns)
			break;
		last_cpu_ns = cpu_ns_of(runner);
		blocked_checks++;
	}
	return false;
}

bool blocking_call_run(const struct blocking_call *blocking_call)
{
	pthread_mutex_lock(&lock);

	bool done = !map_get(&left_behind, blocking_call->pid);
	struct runner *runner = done ? TAKE(spare) ?: hire() : NULL;

	if (runner) {
		runner->blocking_call = *blocking_call;
		runner->state = RUNNER_AT_WORK;
		pthread_cond_signal(&runner->changed);
		done = await(runner);
	}
	if (runner && done) {
		spare = runner;
	} else if (runner) {
		runner->state = RUNNER_LEFT_BEHIND;
		map_put(&left_behind, blocking_call->pid, true);
		pthread_detach(runner->thread);
	}
	pthread_mutex_unlock(&lock);
	if (!runner)
		(done ? blocking_call->work : blocking_call->discard)(blocking_call->job);
	return done;
}

void blocking_calls_dismiss(void)
{
	pthread_mutex_lock(&lock);

	struct runner *runner = TAKE(spare);

	if (runner) {
		runner->state = RUNNER_DISMISSED;
		pthread_cond_signal(&runner->changed);
	}
	pthread_mutex_unlock(&lock);
	if (runner) {
		pthread_join(runner->thread, NULL);
		free_runner(runner);
	}
}

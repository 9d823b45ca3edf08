/* Threads, processes and calls whose time the program measures itself.
 *
 * usage: rhythms SCENARIO [--wait]
 * With --wait it prints "ready" and starts when a byte arrives on stdin.
 * Lines "NAME NUMBER" on stdout are the truth; times are microseconds. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static long clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

FRAME static void work(long cpu_us)
{
	for (long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + cpu_us;
	     clock_us(CLOCK_THREAD_CPUTIME_ID) < end;)
		;
}

static void start_and_join(int count, void *(*body)(void *))
{
	pthread_t threads[64];

	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, body, (void *)i))
			exit(1);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

/* Each works and rests in its own rhythm, and says what the kernel and the clock saw. */
static void *measured(void *number)
{
	long began_us = clock_us(CLOCK_MONOTONIC), rhythm = 2 + (long)number * 7;
	unsigned long on_cpu_ns = 0, runnable_ns = 0;
	char line[128] = "", *rest;

	for (int i = 0; i < 400 / rhythm; i++) {
		work(300 * rhythm);
		usleep(400 * rhythm);
	}

	FILE *schedstat = fopen("/proc/thread-self/schedstat", "r");

	if (!schedstat || !fgets(line, sizeof(line), schedstat))
		exit(1);
	fclose(schedstat);
	on_cpu_ns = clock_us(CLOCK_THREAD_CPUTIME_ID) * 1000;
	strtoul(line, &rest, 10);
	runnable_ns = strtoul(rest, NULL, 10);
	printf("cpu_%d %lu\nrunnable_%d %lu\nwall_%d %ld\n", gettid(), on_cpu_ns / 1000, gettid(),
	       runnable_ns / 1000, gettid(), clock_us(CLOCK_MONOTONIC) - began_us);
	return NULL;
}

static void clocks(void)
{
	start_and_join(3, measured);
}

static void *brief(void *unused)
{
	return unused;
}

static void storm(void)
{
	enum {
		ROUNDS = 100,
		THREADS = 20,
		CHILDREN = 5
	};

	for (int round = 0; round < ROUNDS; round++) {
		start_and_join(THREADS, brief);
		for (int i = 0; i < CHILDREN; i++)
			if (!fork())
				_exit(0);
		while (wait(NULL) > 0)
			;
	}
	printf("threads %d\nchildren %d\n", ROUNDS * THREADS, ROUNDS * CHILDREN);
}

FRAME static void nap(void)
{
	usleep(2000);
}

static void *napper(void *unused)
{
	long napping_us = 0;

	for (int i = 0; i < 1200; i++) {
		long began_us = clock_us(CLOCK_MONOTONIC);

		nap();
		napping_us += clock_us(CLOCK_MONOTONIC) - began_us;
	}
	printf("napping_%d %ld\n", gettid(), napping_us);
	return unused;
}

static void naps(void)
{
	start_and_join(8, napper);
}

/* epoll_wait is never restarted, so any signal or ptrace stop shows as a failure. */
static void touchy(void)
{
	int fd = epoll_create1(0), interrupted = 0;
	struct epoll_event event = { .events = EPOLLIN };

	epoll_ctl(fd, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	for (int ready = 0; ready <= 0; interrupted += ready < 0)
		ready = epoll_wait(fd, &event, 1, 700);
	printf("interrupted %d\n", interrupted);
}

static jmp_buf escape;

FRAME static void descend(int depth, int jump)
{
	if (depth)
		descend(depth - 1, jump);
	else if (jump)
		longjmp(escape, 1);
	else
		usleep(20000);
}

/* Recursion that returns, recursion that longjmp leaves, and the first again. */
static void calls(void)
{
	descend(2, 0);
	if (!setjmp(escape))
		descend(4, 1);
	descend(2, 0);

	long began_us = clock_us(CLOCK_MONOTONIC);

	work(30000);
	printf("work %ld\n", clock_us(CLOCK_MONOTONIC) - began_us);
}

static void abandon(void)
{
	if (!setjmp(escape))
		descend(0, 1);
	usleep(1200000);
}

static void *parked(void *unused)
{
	pthread_setname_np(pthread_self(), "parked");
	pause();
	return unused;
}

FRAME static void stall_for_ever(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);
	pthread_mutex_lock(&lock);
}

/* A thread that is idle from the start, while the main one works a while and then hangs. */
static void stall(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, parked, NULL);
	for (long end_us = clock_us(CLOCK_MONOTONIC) + 1500000; clock_us(CLOCK_MONOTONIC) < end_us;)
		nap();
	stall_for_ever();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		{ "clocks", clocks },   { "storm", storm }, { "naps", naps },
		{ "touchy", touchy },   { "calls", calls }, { "stall", stall },
		{ "abandon", abandon },
	};
	char byte;

	for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (strcmp(argv[1], scenarios[i].name) != 0)
			continue;
		if (argc > 2 &&
		    (dprintf(STDOUT_FILENO, "ready\n") < 0 || read(STDIN_FILENO, &byte, 1) != 1))
			return 1;
		scenarios[i].run();
		return 0;
	}
	fputs("usage: rhythms clocks|storm|naps|touchy|calls|stall|abandon [--wait]\n", stderr);
	return 2;
}

/* The worst case for a scheduler tracer: two threads on one CPU hand a byte
 * back and forth through pipes, so the program does nothing but switch.
 *
 * usage: pingpong [ROUND_TRIPS [START_DELAY_MS|hold]]
 * Prints the mean cost of one context switch, timed by the program itself.
 * The delay leaves a profiler time to attach. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "await_profiler.h"

static int there[2], back[2];
static long trips = 200000;

static void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

static double now_ns(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e9 + t.tv_nsec;
}

static void pin_to_last_cpu(void)
{
	cpu_set_t cpus;
	int last = 0;

	check(!sched_getaffinity(0, sizeof(cpus), &cpus), "sched_getaffinity");
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &cpus))
			last = cpu;
	CPU_ZERO(&cpus);
	CPU_SET(last, &cpus);
	check(!sched_setaffinity(0, sizeof(cpus), &cpus), "sched_setaffinity");
}

__attribute__((noinline)) static void *pong(void *unused)
{
	char byte;

	for (long i = 0; i < trips; i++)
		check(read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1, "pong");
	return unused;
}

__attribute__((noinline)) static void ping(void)
{
	char byte = 0;

	for (long i = 0; i < trips; i++)
		check(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1, "ping");
}

int main(int argc, char **argv)
{
	pthread_t peer;

	if (argc > 1)
		trips = atol(argv[1]);
	if (argc > 2)
		await_profiler(argv[2]);
	pin_to_last_cpu();
	check(!pipe(there) && !pipe(back), "pipe");
	check(!pthread_create(&peer, NULL, pong, NULL), "pthread_create");

	double start = now_ns();
	ping();
	double took = now_ns() - start;

	pthread_join(peer, NULL);
	printf("%.0f ns/switch over %ld switches\n", took / trips / 2, trips * 2);
	return 0;
}

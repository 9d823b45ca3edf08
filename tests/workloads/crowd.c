/* The worst case for a tool that takes a stack for every long wait: many
 * threads, each 30 calls deep, each waking every few milliseconds.
 *
 * usage: crowd [THREADS [NAPS [START_DELAY_MS|hold]]]
 * Prints the CPU time that the process spent per wait. That includes what a
 * tracer runs in its threads, but not the tracer's own process. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "await_profiler.h"

enum {
	DEPTH = 30,
	NAP_US = 5000
};

static long naps = 600;

static double process_cpu_ns(void)
{
	struct timespec t;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &t);
	return t.tv_sec * 1e9 + t.tv_nsec;
}

__attribute__((noinline)) static int descend(int depth)
{
	volatile char frame[200];

	frame[0] = (char)depth;
	if (depth)
		descend(depth - 1);
	else
		usleep(NAP_US);
	return frame[0];
}

static void *member(void *unused)
{
	for (long i = 0; i < naps; i++)
		descend(DEPTH);
	return unused;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? atol(argv[1]) : 200;
	pthread_t *threads = calloc(count, sizeof(*threads));

	if (argc > 2)
		naps = atol(argv[2]);
	if (argc > 3)
		await_profiler(argv[3]);

	double start = process_cpu_ns();
	for (long i = 0; i < count; i++) {
		if (!threads || pthread_create(&threads[i], NULL, member, NULL)) {
			fprintf(stderr, "crowd: cannot start thread %ld\n", i);
			return 1;
		}
	}
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%.0f ns/wait over %ld waits\n", (process_cpu_ns() - start) / count / naps,
	       count * naps);
	free(threads);
	return 0;
}

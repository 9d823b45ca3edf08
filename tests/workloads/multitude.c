/* Very many threads that exist at once and do little.
 *
 * usage: multitude THREADS NAPS
 * Prints "ready" when all exist. After a byte on stdin, each sleeps NAPS times for about 1 s. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	STACK_BYTES = 256 << 10
};

static pthread_barrier_t start, finish;
static long naps;

static void *member(void *number)
{
	pthread_barrier_wait(&start);
	for (long i = 0; i < naps; i++)
		usleep(500000 + (uintptr_t)number % 1000 * 500);
	pthread_barrier_wait(&finish);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		fputs("usage: multitude THREADS NAPS\n", stderr);
		return 2;
	}

	long count = atol(argv[1]);
	pthread_attr_t small_stack;

	naps = atol(argv[2]);
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, STACK_BYTES);
	pthread_barrier_init(&start, NULL, count + 1);
	pthread_barrier_init(&finish, NULL, count + 1);
	for (long i = 0; i < count; i++) {
		pthread_t thread;

		if (pthread_create(&thread, &small_stack, member, (void *)i)) {
			fprintf(stderr, "multitude: cannot start thread %ld\n", i);
			return 1;
		}
	}
	puts("ready");
	fflush(stdout);
	getchar();
	pthread_barrier_wait(&start);
	pthread_barrier_wait(&finish);
	return 0;
}

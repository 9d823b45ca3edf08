/* Threads on one CPU that take it from each other in the middle of the kernel's hooks.
 *
 * usage: preempted calls|forks COUNT
 * One thread repeats the action without a pause, while another, of a higher priority, keeps waking
 * to do the same, COUNT times. Prints how often each did it. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void (*action)(void);
static int urgent_count;
static atomic_bool done;

__attribute__((noipa)) static void probed_call(void)
{
	for (volatile int i = 0; i < 10; i++)
		;
}

static void run_child(void)
{
	pid_t child;

	if (posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){ "true", NULL }, environ) ||
	    waitpid(child, NULL, 0) < 0) {
		fprintf(stderr, "cannot run /bin/true\n");
		exit(1);
	}
}

static void *interrupt_often(void *unused)
{
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 })) {
		perror("sched_setscheduler");
		exit(1);
	}
	pthread_setname_np(pthread_self(), "urgent");
	for (int i = 0; i < urgent_count; i++) {
		usleep(1000 + i * 37 % 1000);
		action();
	}
	done = 1;
	return unused;
}

int main(int argc, char **argv)
{
	int forks = argc == 3 && !strcmp(argv[1], "forks"), steady_count = 0;
	pthread_t urgent;
	cpu_set_t one;

	if (!forks && (argc != 3 || strcmp(argv[1], "calls") != 0)) {
		fprintf(stderr, "usage: preempted calls|forks COUNT\n");
		return 2;
	}
	action = forks ? run_child : probed_call;
	urgent_count = (int)strtol(argv[2], NULL, 10);
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) ||
	    pthread_create(&urgent, NULL, interrupt_often, NULL))
		return 1;
	for (; !done; steady_count++)
		action();
	pthread_join(urgent, NULL);
	printf("steady %d\nurgent %d\n", steady_count, urgent_count);
	return 0;
}

/* A process that is stuck holding the lock on its own memory map, by priority inversion.
 *
 * usage: map_lock
 * Prints "ready". A byte on stdin starts the stall, which is announced by "stuck". The next byte
 * ends it; "held 1" then says that it lasted until then. The third ends the program. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

enum {
	SPINNERS = 4
};

/* All of it is the page of zeros, so only its page tables take memory. */
static const size_t region_size = 16ULL << 30;
static char *region;
static cpu_set_t one_cpu;
static atomic_bool begun, over;
static int to_parker[2], to_spinners[2];

static void await_byte(int fd)
{
	char byte;

	if (read(fd, &byte, 1) != 1)
		_exit(1);
}

FRAME static void parked_meanwhile(void)
{
	pause();
}

static void *parker(void *unused)
{
	pthread_setname_np(pthread_self(), "parker");
	await_byte(to_parker[0]);
	parked_meanwhile();
	return unused;
}

static void *holder(void *unused)
{
	pthread_setname_np(pthread_self(), "holder");
	sched_setaffinity(0, sizeof(one_cpu), &one_cpu);
	sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 });
	begun = true;
	mprotect(region, region_size, PROT_NONE);
	over = true;
	return unused;
}

static pid_t start_spinner(void)
{
	pid_t pid = fork();

	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sched_setaffinity(0, sizeof(one_cpu), &one_cpu);
	await_byte(to_spinners[0]);
	for (;;)
		;
}

static long cpu_us_of(pthread_t thread)
{
	struct timespec used = { 0 };
	clockid_t clock;

	if (!pthread_getcpuclockid(thread, &clock))
		clock_gettime(clock, &used);
	return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

/* While the lock is held, this thread must take no page fault: hence mlockall(), and no stdio. */
int main(void)
{
	pid_t spinners[SPINNERS];
	pthread_t parking, holding;

	CPU_SET(sched_getcpu(), &one_cpu);
	if (pipe(to_parker) || pipe(to_spinners))
		return 1;
	for (int i = 0; i < SPINNERS; i++)
		spinners[i] = start_spinner();
	pthread_create(&parking, NULL, parker, NULL);
	mlockall(MCL_CURRENT);
	region = mmap(NULL, region_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
		      0);
	if (region == MAP_FAILED || madvise(region, region_size, MADV_NOHUGEPAGE) ||
	    madvise(region, region_size, MADV_POPULATE_READ) ||
	    write(STDOUT_FILENO, "ready\n", 6) < 0)
		return 1;

	await_byte(STDIN_FILENO);
	if (write(to_spinners[1], "\0\0\0\0", SPINNERS) < 0)
		return 1;
	pthread_create(&holding, NULL, holder, NULL);
	while (!begun)
		usleep(1000);
	for (long before_us = cpu_us_of(holding); !over && cpu_us_of(holding) < before_us + 200;)
		usleep(1000);
	if (write(to_parker[1], "", 1) < 0 || write(STDOUT_FILENO, "stuck\n", 6) < 0)
		return 1;

	await_byte(STDIN_FILENO);

	bool held = !over;

	for (int i = 0; i < SPINNERS; i++) {
		kill(spinners[i], SIGKILL);
		waitpid(spinners[i], NULL, 0);
	}
	pthread_join(holding, NULL);
	dprintf(STDOUT_FILENO, "held %d\n", held);
	await_byte(STDIN_FILENO);
	return 0;
}

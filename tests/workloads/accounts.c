/* Threads that say what the kernel has counted of them.
 *
 * usage: accounts steady         "spinner", "napper" and "sleeper" run for a second
 *        accounts brief          300 threads, each of which lives for two milliseconds
 *        accounts locks ROUNDS   "waiter" is held up by "holder" for 400 ms in each
 * With --wait at the end, it prints "ready" and begins when a byte arrives.
 * Lines "THREAD_inner|_outer|_run|_delay NANOSECONDS" on stdout are the truth, summed by name. A
 * thread's life holds its work (inner), and lies between its creation and its joining (outer). */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

struct role {
	const char *name;
	void (*work)(void);
	_Atomic long inner_ns, outer_ns, run_ns, delay_ns;
};

struct life {
	struct role *role;
	long born_ns;
	pthread_t thread;
};

static pthread_mutex_t shelf_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;
static long rounds;
static _Atomic pid_t waiter_tid; /* from just before it asks for the lock */

static long now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static FRAME void burn(long ns)
{
	for (long end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + ns;
	     now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		for (volatile int i = 0; i < 5000; i++)
			;
}

static FRAME void spin(void)
{
	burn(300000000);
}

static FRAME void short_naps(void)
{
	for (int i = 0; i < 3000; i++)
		usleep(300);
}

static FRAME void long_sleeps(void)
{
	for (int i = 0; i < 3; i++)
		usleep(300000);
}

static FRAME void come_and_go(void)
{
	burn(1000000);
	usleep(1000);
}

static bool waiter_is_blocked(void)
{
	char path[64], text[100] = "";

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", waiter_tid);

	int fd = open(path, O_RDONLY);
	bool is_blocked = read(fd, text, sizeof(text) - 1) > 0 && strstr(text, ") S ");

	close(fd);
	return is_blocked;
}

static FRAME void hold_lock(void)
{
	for (long i = 0; i < rounds; i++) {
		pthread_mutex_lock(&shelf_lock);
		pthread_barrier_wait(&both);
		for (long end_ns = 0; !end_ns || now_ns(CLOCK_MONOTONIC) < end_ns; usleep(20000))
			if (!end_ns && waiter_is_blocked())
				end_ns = now_ns(CLOCK_MONOTONIC) + 400000000;
		waiter_tid = 0;
		pthread_mutex_unlock(&shelf_lock);
		pthread_barrier_wait(&both);
	}
}

static FRAME void want_lock(void)
{
	for (long i = 0; i < rounds; i++) {
		pthread_barrier_wait(&both);
		waiter_tid = gettid();
		pthread_mutex_lock(&shelf_lock);
		pthread_mutex_unlock(&shelf_lock);
		pthread_barrier_wait(&both);
	}
}

static void *live(void *pointer)
{
	struct life *life = pointer;
	struct role *role = life->role;
	char text[100] = "", *rest;

	pthread_setname_np(pthread_self(), role->name);

	long start_ns = now_ns(CLOCK_MONOTONIC);

	role->work();
	role->inner_ns += now_ns(CLOCK_MONOTONIC) - start_ns;

	FILE *counters = fopen("/proc/thread-self/schedstat", "r");

	if (!counters || !fgets(text, sizeof(text), counters))
		exit(1);
	fclose(counters);
	strtol(text, &rest, 10);
	role->delay_ns += strtol(rest, NULL, 10);
	role->run_ns += now_ns(CLOCK_THREAD_CPUTIME_ID);
	return NULL;
}

static void run(struct role *roles, int count, int times)
{
	struct life lives[3];

	while (times--) {
		for (int i = 0; i < count; i++) {
			lives[i] = (struct life){ &roles[i], .born_ns = now_ns(CLOCK_MONOTONIC) };
			if (pthread_create(&lives[i].thread, NULL, live, &lives[i]))
				exit(1);
		}
		for (int i = 0; i < count; i++) {
			pthread_join(lives[i].thread, NULL);
			roles[i].outer_ns += now_ns(CLOCK_MONOTONIC) - lives[i].born_ns;
		}
	}
	for (const struct role *role = roles; role < roles + count; role++)
		printf("%1$s_inner %2$ld\n%1$s_outer %3$ld\n%1$s_run %4$ld\n%1$s_delay %5$ld\n",
		       role->name, role->inner_ns, role->outer_ns, role->run_ns, role->delay_ns);
}

int main(int argc, char **argv)
{
	/* In the order in which they end. */
	static struct role steady[] = { { "spinner", .work = spin },
					{ "sleeper", .work = long_sleeps },
					{ "napper", .work = short_naps } };
	static struct role brief[] = { { "brief", .work = come_and_go } };
	static struct role locks[] = { { "holder", .work = hold_lock },
				       { "waiter", .work = want_lock } };

	if (argc > 1 && !strcmp(argv[argc - 1], "--wait")) {
		puts("ready");
		fflush(stdout);
		argc -= getchar() != EOF;
	}
	if (argc == 2 && !strcmp(argv[1], "steady")) {
		run(steady, 3, 1);
	} else if (argc == 2 && !strcmp(argv[1], "brief")) {
		run(brief, 1, 300);
	} else if (argc == 3 && !strcmp(argv[1], "locks")) {
		rounds = strtol(argv[2], NULL, 10);
		pthread_barrier_init(&both, NULL, 2);
		run(locks, 2, 1);
	} else {
		fputs("usage: accounts steady | brief | locks ROUNDS\n", stderr);
		return 2;
	}
	return 0;
}

/* Small programs whose right profile is known. Build as distributions do:
 *     cc -O2 -g -pthread known.c -o known
 *
 * usage: known SCENARIO [--wait]
 * With --wait it prints "ready" and starts when a byte arrives on stdin.
 * Lines "FUNCTION NUMBER" on stdout are the truth, measured by the program. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A function that stays a frame of its own: never inlined, cloned or left by a tail call. */
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

static long now_us(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

static pthread_t start_thread(const char *name, void *(*body)(void *))
{
	pthread_t thread;

	check(!pthread_create(&thread, NULL, body, NULL), "pthread_create");
	pthread_setname_np(thread, name);
	return thread;
}

FRAME static void burn_cpu(long us)
{
	for (long end = now_us() + us; now_us() < end;)
		for (volatile int i = 0; i < 2000; i++)
			;
}

/* mix: CPU work, long waits and many short ones. Truth: wall microseconds. */

FRAME static void long_sleep(void)
{
	usleep(50000);
}

static int short_sleep_count = 200;

FRAME static void short_sleeps(void)
{
	for (int i = 0; i < short_sleep_count; i++)
		usleep(200);
}

static void mix(void)
{
	long burning = 0, long_waits = 0, short_waits = 0;

	for (int round = 0; round < 20; round++) {
		long t0 = now_us();
		burn_cpu(30000);
		long t1 = now_us();
		long_sleep();
		long t2 = now_us();
		short_sleeps();
		short_waits += now_us() - t2;
		long_waits += t2 - t1;
		burning += t1 - t0;
	}
	printf("burn_cpu %ld\nlong_sleep %ld\nshort_sleeps %ld\n", burning, long_waits,
	       short_waits);
}

/* For an emulator, where going to sleep so often would take more CPU time than the burning. */
static void light_mix(void)
{
	short_sleep_count = 30;
	mix();
}

/* compete: two spinners share a CPU, so each is runnable half of the time. */

static void *spinner(void *unused)
{
	burn_cpu(2000000);
	return unused;
}

static void compete(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	check(!sched_setaffinity(0, sizeof(one), &one), "sched_setaffinity");
	pthread_t a = start_thread("spinner", spinner), b = start_thread("spinner", spinner);
	pthread_join(a, NULL);
	pthread_join(b, NULL);
}

/* deadlock: two threads take two locks in opposite orders and never end. */

static pthread_mutex_t accounts_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;

FRAME static void *transfer(void *unused)
{
	pthread_mutex_lock(&accounts_lock);
	pthread_barrier_wait(&both);
	pthread_mutex_lock(&journal_lock);
	return unused;
}

FRAME static void *audit(void *unused)
{
	pthread_mutex_lock(&journal_lock);
	pthread_barrier_wait(&both);
	pthread_mutex_lock(&accounts_lock);
	return unused;
}

static void deadlock(void)
{
	pthread_barrier_init(&both, NULL, 2);
	start_thread("transfer", transfer);
	pthread_join(start_thread("audit", audit), NULL);
}

/* chain: "request" waits for cache_lock, whose holder waits on a pipe for
 * another process, which sleeps in slow_backend: that is the cause. Forty idle
 * threads have far more blocked time and explain nothing. */

enum {
	CHAIN_ROUNDS = 10
};
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static int query[2], reply[2];

FRAME static void slow_backend(void)
{
	char byte;

	for (int i = 0; i < CHAIN_ROUNDS; i++) {
		check(read(query[0], &byte, 1) == 1, "read");
		usleep(80000);
		check(write(reply[1], &byte, 1) == 1, "write");
	}
}

FRAME static void *refresh_cache(void *unused)
{
	char byte = 0;

	for (int i = 0; i < CHAIN_ROUNDS; i++) {
		pthread_mutex_lock(&cache_lock);
		pthread_barrier_wait(&both);
		check(write(query[1], &byte, 1) == 1 && read(reply[0], &byte, 1) == 1, "query");
		pthread_mutex_unlock(&cache_lock);
		pthread_barrier_wait(&both);
	}
	return unused;
}

FRAME static void *read_cache(void *unused)
{
	long waited = 0;

	for (int i = 0; i < CHAIN_ROUNDS; i++) {
		pthread_barrier_wait(&both);
		long start = now_us();
		pthread_mutex_lock(&cache_lock);
		waited += now_us() - start;
		pthread_mutex_unlock(&cache_lock);
		pthread_barrier_wait(&both);
	}
	printf("read_cache %ld\n", waited);
	return unused;
}

FRAME static void *idle_worker(void *unused)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t work = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(&lock);
	for (;;)
		pthread_cond_wait(&work, &lock);
	return unused;
}

static void chain(void)
{
	check(!pipe(query) && !pipe(reply), "pipe");
	if (fork() == 0) {
		pthread_setname_np(pthread_self(), "backend");
		slow_backend();
		_exit(0);
	}
	pthread_barrier_init(&both, NULL, 2);
	for (int i = 0; i < 40; i++)
		start_thread("idle", idle_worker);
	start_thread("holder", refresh_cache);
	pthread_join(start_thread("request", read_cache), NULL);
	wait(NULL);
}

/* tail: 4 of 200 calls are slow, in cache_miss. Far more time goes to usual_wait. Truth: calls. */

FRAME static void cache_miss(void)
{
	usleep(40000);
}

FRAME static void usual_wait(void)
{
	usleep(5000);
}

FRAME static void handle_request(int number)
{
	usual_wait();
	if (number % 50 == 25)
		cache_miss();
}

static void tail(void)
{
	for (int i = 0; i < 200; i++)
		handle_request(i);
	puts("handle_request 200");
}

/* faults: one function causes the page faults, another burns CPU. Truth: faults. */

enum {
	PAGES = 50000
};

FRAME static void touch_pages(void)
{
	long page = sysconf(_SC_PAGESIZE);
	char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	check(memory != MAP_FAILED, "mmap");
	madvise(memory, PAGES * page, MADV_NOHUGEPAGE);
	for (long i = 0; i < PAGES; i++)
		memory[i * page] = 1;
	munmap(memory, PAGES * page);
}

static void faults(void)
{
	for (int round = 0; round < 4; round++) {
		touch_pages();
		burn_cpu(200000);
	}
	printf("touch_pages %d\n", 4 * PAGES);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		{ "mix", mix },           { "light-mix", light_mix }, { "compete", compete },
		{ "deadlock", deadlock }, { "chain", chain },         { "tail", tail },
		{ "faults", faults },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (strcmp(argv[1], scenarios[i].name))
			continue;
		if (argc > 2) {
			puts("ready");
			fflush(stdout);
			getchar();
		}
		scenarios[i].run();
		return 0;
	}
	fputs("usage: known mix|light-mix|compete|deadlock|chain|tail|faults [--wait]\n", stderr);
	return 2;
}

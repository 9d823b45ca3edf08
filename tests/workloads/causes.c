/* Programs in which a thread is slow for a known cause, for the tests of `why` and `report`.
 *
 * usage: causes SCENARIO
 * Lines "NAME NUMBER" on stdout are the truth, measured by the program; times are microseconds. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A function that stays a frame of its own: never inlined, cloned or left by a tail call. */
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

enum {
	THREADS_MAX = 16
};

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both;
static pthread_t threads[THREADS_MAX];
static int thread_count;

static void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

static long clock_us(clockid_t clock)
{
	struct timespec t;

	clock_gettime(clock, &t);
	return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

static struct timespec deadline_in(long us)
{
	us += clock_us(CLOCK_REALTIME);
	return (struct timespec){ us / 1000000, us % 1000000 * 1000 };
}

/* A thread inherits its name, so it has the right one from its first instruction. */
static pthread_t start(const char *name, void *(*body)(void *))
{
	pthread_setname_np(pthread_self(), name);
	check(!pthread_create(&threads[thread_count], NULL, body, NULL), "pthread_create");
	pthread_setname_np(pthread_self(), "main");
	return threads[thread_count++];
}

static void *take_table(void *unused)
{
	pthread_barrier_wait(&both);

	long began = clock_us(CLOCK_MONOTONIC);

	pthread_mutex_lock(&table_lock);
	printf("waited %ld\n", clock_us(CLOCK_MONOTONIC) - began);
	pthread_mutex_unlock(&table_lock);
	return unused;
}

/* cpu: the holder of a lock computes. */

FRAME static void *rebuild_table(void *unused)
{
	pthread_mutex_lock(&table_lock);
	pthread_barrier_wait(&both);

	long began = clock_us(CLOCK_THREAD_CPUTIME_ID);

	while (clock_us(CLOCK_THREAD_CPUTIME_ID) < began + 300000)
		for (volatile int i = 0; i < 100000; i++)
			;
	printf("rebuild_table %ld\n", clock_us(CLOCK_THREAD_CPUTIME_ID) - began);
	pthread_mutex_unlock(&table_lock);
	return unused;
}

static void cpu(void)
{
	start("request", take_table);
	start("builder", rebuild_table);
}

/* timeouts: one wait for an answer, cut into pieces by timeouts and by signals. */

static int answered;
static atomic_int pieces;

FRAME static void *await_answer(void *unused)
{
	pthread_mutex_lock(&table_lock);
	pthread_barrier_wait(&both);

	long began = clock_us(CLOCK_MONOTONIC);

	for (; !answered; pieces++) {
		/* The last piece must end by the answer, however late that is. */
		struct timespec deadline = deadline_in(pieces < 3 ? 150000 : 60000000);

		pthread_cond_timedwait(&changed, &table_lock, &deadline);
	}
	printf("waited %ld\npieces %d\n", clock_us(CLOCK_MONOTONIC) - began, pieces);
	pthread_mutex_unlock(&table_lock);
	return unused;
}

FRAME static void *slow_answer(void *unused)
{
	pthread_barrier_wait(&both);
	usleep(225000);
	pthread_kill(threads[0], SIGUSR1);
	while (pieces < 3)
		usleep(125000);
	usleep(50000);
	pthread_mutex_lock(&table_lock);
	answered = 1;
	pthread_mutex_unlock(&table_lock);
	pthread_cond_signal(&changed);
	return unused;
}

static void ignore(int signal)
{
	(void)signal;
}

static void timeouts(void)
{
	signal(SIGUSR1, ignore);
	start("request", await_answer);
	start("answerer", slow_answer);
}

/* herd: a broadcast wakes all the workers, which then queue for a lock. Beside them is a ticker. */

enum {
	HERD = 8,
	HERD_ROUNDS = 4
};
static int round_number;
static sem_t done;

FRAME static void write_index(void)
{
	usleep(10000);
}

FRAME static void park(int round)
{
	pthread_mutex_lock(&table_lock);
	while (round_number < round)
		pthread_cond_wait(&changed, &table_lock);
	pthread_mutex_unlock(&table_lock);
}

FRAME static void *herd_member(void *unused)
{
	for (int round = 1; round <= HERD_ROUNDS; round++) {
		park(round);
		pthread_mutex_lock(&index_lock);
		write_index();
		pthread_mutex_unlock(&index_lock);
		sem_post(&done);
	}
	return unused;
}

FRAME static void *tick(void *unused)
{
	while (!usleep(100000))
		;
	return unused;
}

static void herd(void)
{
	sem_init(&done, 0, 0);
	for (int i = 0; i < HERD; i++)
		start("worker", herd_member);
	pthread_detach(start("ticker", tick));
	thread_count--;
	for (int round = 0; round < HERD_ROUNDS; round++) {
		usleep(200000);
		pthread_mutex_lock(&table_lock);
		round_number++;
		pthread_mutex_unlock(&table_lock);
		pthread_cond_broadcast(&changed);
		for (int i = 0; i < HERD; i++)
			sem_wait(&done);
	}
}

/* tcp: the answer comes from another process, over loopback. */

FRAME static void slow_query(int listener)
{
	int peer = accept(listener, NULL, NULL);

	for (char byte; read(peer, &byte, 1) == 1;) {
		usleep(150000);
		check(write(peer, &byte, 1) == 1, "write");
	}
}

FRAME static void tcp(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	char byte = 0;

	check(!bind(listener, &address, size) && !listen(listener, 1) &&
		      !getsockname(listener, &address, &size),
	      "listen");
	if (!fork()) {
		pthread_setname_np(pthread_self(), "server");
		slow_query(listener);
		_exit(0);
	}

	int client = socket(AF_INET, SOCK_STREAM, 0);

	pthread_setname_np(pthread_self(), "client");
	check(!connect(client, &address, size), "connect");
	for (int i = 0; i < 3; i++)
		check(write(client, &byte, 1) == 1 && read(client, &byte, 1) == 1, "query");
	close(client);
	wait(NULL);
	printf("port %d\n", ntohs(address.sin_port));
}

/* backoff: two threads take two locks in opposite orders, but one of them gives up in time. */

static void *insist(void *unused)
{
	pthread_mutex_lock(&table_lock);
	pthread_barrier_wait(&both);
	pthread_mutex_lock(&index_lock);
	return unused;
}

static void *give_up(void *unused)
{
	pthread_mutex_lock(&index_lock);
	pthread_barrier_wait(&both);

	struct timespec deadline = deadline_in(60000000);

	check(pthread_mutex_timedlock(&table_lock, &deadline) == ETIMEDOUT, "timedlock");
	pthread_mutex_unlock(&index_lock);
	return unused;
}

static void backoff(void)
{
	start("insist", insist);
	start("give_up", give_up);
}

/* contend: threads queue for two locks without end, always in the same order. */

static void *contender(void *unused)
{
	static atomic_int joined;
	int outer = joined++ % 2;

	for (;;) {
		if (outer)
			pthread_mutex_lock(&table_lock);
		pthread_mutex_lock(&index_lock);
		usleep(30000);
		pthread_mutex_unlock(&index_lock);
		if (outer)
			pthread_mutex_unlock(&table_lock);
		usleep(1000);
	}
	return unused;
}

static void contend(void)
{
	for (int i = 0; i < 6; i++)
		start("contender", contender);
}

/* birth: the thread that ends the wait is started only late. */

static void *announce(void *unused)
{
	sem_post(&done);
	return unused;
}

static void *await_helper(void *unused)
{
	pthread_barrier_wait(&both);
	sem_wait(&done);
	return unused;
}

FRAME static void birth(void)
{
	sem_init(&done, 0, 0);
	start("request", await_helper);
	pthread_barrier_wait(&both);
	usleep(300000);
	start("helper", announce);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
		int endless;
	} scenarios[] = {
		{ "cpu", cpu, 0 },     { "timeouts", timeouts, 0 }, { "herd", herd, 0 },
		{ "tcp", tcp, 0 },     { "backoff", backoff, 1 },   { "contend", contend, 1 },
		{ "birth", birth, 0 },
	};

	pthread_barrier_init(&both, NULL, 2);
	for (size_t i = 0; argc == 2 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (strcmp(argv[1], scenarios[i].name) != 0)
			continue;
		scenarios[i].run();
		if (scenarios[i].endless) {
			puts("ready");
			fflush(stdout);
		}
		for (int thread = 0; thread < thread_count; thread++)
			pthread_join(threads[thread], NULL);
		return 0;
	}
	fputs("usage: causes cpu|timeouts|herd|tcp|backoff|contend|birth\n", stderr);
	return 2;
}

/* Threads that have no work, in each usual way, and on request one that is held up. */
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "nap.h"

enum {
	IDLE_MS = 300,
	STALL_MS = 400,
	RUN_MS = 1500,
};

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER, held = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;

static void *timer(void *unused)
{
	for (;;)
		nap(IDLE_MS);
	return unused;
}

static void *pool_worker(void *unused)
{
	pthread_mutex_lock(&queue_lock);
	for (;;)
		pthread_cond_wait(&work, &queue_lock);
	return unused;
}

FRAME static void await_event(int patience_ms)
{
	struct pollfd nothing = { .fd = -1 };

	poll(&nothing, 1, patience_ms);
}

/* Busy at first, and then the traffic stops. */
static void *event_loop(void *unused)
{
	for (int round = 0;; round++)
		await_event(round < 20 ? 2 : IDLE_MS);
	return unused;
}

static int listen_anywhere(struct sockaddr_in *address)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0), port = 20000;

	*address = (struct sockaddr_in){ AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	/* Below the ports that clients get, as a service's is. */
	do
		address->sin_port = htons(port++);
	while (bind(fd, (void *)address, sizeof(*address)));
	listen(fd, 1);
	return fd;
}

static void *acceptor(void *unused)
{
	struct sockaddr_in address;

	accept(listen_anywhere(&address), NULL, NULL);
	return unused;
}

FRAME static void stall_on_lock(void)
{
	struct timespec until;

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_nsec += STALL_MS * 1000000L;
	until.tv_sec += until.tv_nsec / 1000000000;
	until.tv_nsec %= 1000000000;
	pthread_mutex_timedlock(&held, &until);
}

FRAME static void stall_on_locks(void)
{
	for (;;)
		stall_on_lock();
}

FRAME static void stall_in_sleep(void)
{
	nap(STALL_MS);
}

FRAME static void stall_on_answer(void)
{
	struct sockaddr_in address;
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	char byte;

	listen_anywhere(&address);
	if (!connect(fd, (void *)&address, sizeof(address)))
		recv(fd, &byte, 1, 0);
}

FRAME static void stall_on_full_pipe(void)
{
	static char bytes[4096];
	int ends[2];

	if (!pipe(ends))
		while (write(ends[1], bytes, sizeof(bytes)) > 0)
			continue;
}

FRAME static void call_down(int depth)
{
	if (depth)
		call_down(depth - 1);
	else
		await_event(STALL_MS);
}

FRAME static void stall_in_depth(void)
{
	call_down(6);
}

static const struct stall {
	const char *name;
	void (*run)(void);
	int earlier_requests;
} stalls[] = {
	{ "lock", stall_on_lock, 0 },     { "locks", stall_on_locks, 0 },
	{ "sleep", stall_in_sleep, 20 },  { "first-sleep", stall_in_sleep, 0 },
	{ "answer", stall_on_answer, 0 }, { "full-pipe", stall_on_full_pipe, 0 },
	{ "deep", stall_in_depth, 20 },
};

static void *handler(void *argument)
{
	const struct stall *stall = argument;

	prctl(PR_SET_NAME, "handler");
	for (int round = 0;; round++) {
		if (round == stall->earlier_requests)
			stall->run();
		await_event(5);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	void *(*const idlers[])(void *) = { timer, pool_worker, pool_worker, event_loop, acceptor };
	pthread_t thread;

	pthread_mutex_lock(&held);
	for (size_t i = 0; i < sizeof(idlers) / sizeof(*idlers); i++)
		pthread_create(&thread, NULL, idlers[i], NULL);
	for (size_t i = 0; i < sizeof(stalls) / sizeof(*stalls); i++)
		for (int word = 1; word < argc; word++)
			if (!strcmp(argv[word], stalls[i].name))
				pthread_create(&thread, NULL, handler, (void *)&stalls[i]);
	nap(RUN_MS);
	return 0;
}

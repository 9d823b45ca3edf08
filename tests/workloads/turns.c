/* A server process and its clients, which time their own requests.
 *
 * usage: turns SCENARIO tcp|unix [wait]
 *
 * With "wait" it connects, prints "ready" and begins when a byte arrives. It ends by printing what
 * the clients measured, in nanoseconds. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <glob.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	MESSAGE = 100,
	CLIENTS_MAX = 8,
	MS = 1000000,
};

struct scenario {
	const char *name;
	void (*server)(void); /* one of those below */
	void (*answer)(int fd, int number);
	void (*client)(int fd);
	int clients, requests; /* the latter for each client */
	bool reconnects;
};

static const struct scenario *scenario;
static struct sockaddr_storage address;
static socklen_t address_size = sizeof(address);
static int listener;
static long took_ns[1 << 16];
static int took_count;

static long clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static long check(long result)
{
	if (result < 0) {
		perror("turns");
		exit(1);
	}
	return result;
}

static void put(int fd, size_t size)
{
	static const char message[MESSAGE];

	send(fd, message, size, MSG_NOSIGNAL);
}

static bool get(int fd, size_t size)
{
	char message[2 * MESSAGE];

	return recv(fd, message, size, MSG_WAITALL) == (ssize_t)size;
}

static int without_delay(int fd)
{
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return fd;
}

static int dial(void)
{
	int fd = check(socket(address.ss_family, SOCK_STREAM, 0));

	check(connect(fd, (struct sockaddr *)&address, address_size));
	return without_delay(fd);
}

static void spin(long duration_ns)
{
	long end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + duration_ns;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		for (volatile int i = 0; i < 20000; i++)
			;
}

/* Answers. */

static void answer_at_once(int fd, int number)
{
	put(fd, MESSAGE);
}

static __attribute__((noinline)) void answer_after_a_nap(int fd, int number)
{
	usleep(number % 20 == 19 ? 200000 : 20000);
	put(fd, MESSAGE);
}

static void answer_with_a_file(int fd, int number)
{
	int file = check(open("/proc/self/exe", O_RDONLY));

	put(fd, MESSAGE / 2);
	usleep(40000);
	sendfile(fd, file, NULL, MESSAGE / 2);
	close(file);
}

static void answer_then_say_goodbye(int fd, int number)
{
	put(fd, MESSAGE);
	usleep(400000);
	put(fd, 24);
}

static void *answer_later(void *fd)
{
	usleep(20000 + rand() % 40000);
	put((long)fd, MESSAGE);
	return NULL;
}

static void answer_in_any_order(int fd, int number)
{
	pthread_t thread;

	pthread_create(&thread, NULL, answer_later, (void *)(long)fd);
	pthread_detach(thread);
}

static void answer_for_ever(int fd, int number)
{
	for (;; usleep(5000))
		put(fd, MESSAGE);
}

static void answer_never(int fd, int number)
{
}

static __attribute__((noinline)) void answer_after_computing(int fd, int number)
{
	if (number % 10 == 5)
		spin(60 * MS);
	put(fd, MESSAGE);
}

static __attribute__((noinline)) void answer_after_blocking(int fd, int number)
{
	if (number % 10 == 5)
		usleep(100000);
	put(fd, MESSAGE);
}

static __attribute__((noinline)) void answer_after_nesting(int fd, int number)
{
	struct epoll_event events[2];
	int poller = check(epoll_create1(0));

	epoll_wait(poller, events, 2, number % 10 == 5 ? 100 : 0);
	close(poller);
	put(fd, MESSAGE);
}

/* The first requests show that it is a loop. */
static __attribute__((noinline)) void answer_after_selecting(int fd, int number)
{
	poll(&(struct pollfd){ .fd = listener }, 1, number % 10 == 9 ? 100 : 0);
	put(fd, MESSAGE);
}

static __attribute__((noinline)) void answer_by_hanging(int fd, int number)
{
	pause();
}

/* Servers. */

static bool splice_request(int fd)
{
	int ends[2];

	check(pipe(ends));

	bool got = splice(fd, NULL, ends[1], NULL, MESSAGE, 0) == MESSAGE;

	close(ends[0]);
	close(ends[1]);
	return got;
}

static void *converse(void *argument)
{
	int fd = (long)argument;
	bool splices = scenario->answer == answer_with_a_file;
	char first;

	for (int number = 0; recv(fd, &first, 1, MSG_PEEK) == 1; number++) {
		if (!(splices ? splice_request(fd) : get(fd, MESSAGE)))
			break;
		scenario->answer(fd, number);
	}
	close(fd);
	return NULL;
}

static void serve_with_threads(void)
{
	for (pthread_t thread;;)
		pthread_create(&thread, NULL, converse,
			       (void *)(long)without_delay(check(accept(listener, NULL, NULL))));
}

static void serve_one_by_one(void)
{
	for (;;) {
		int fd = check(accept(listener, NULL, NULL));

		if (get(fd, MESSAGE))
			scenario->answer(fd, 0);
		close(fd);
	}
}

/* In "slices" it also has work of its own, and polls between the slices. */
static void serve_in_a_loop(void)
{
	bool works = !strcmp(scenario->name, "slices");
	struct epoll_event events[16] = { { EPOLLIN, { .fd = listener } } };
	int poller = check(epoll_create1(0));

	check(epoll_ctl(poller, EPOLL_CTL_ADD, listener, events));
	for (int number = 0;;) {
		bool is_working = works && number;
		int count = epoll_wait(poller, events, 16, is_working ? 0 : -1);

		for (int i = 0; i < count; i++) {
			int fd = events[i].data.fd;

			if (fd == listener) {
				fd = events[i].data.fd = check(accept(listener, NULL, NULL));
				check(epoll_ctl(poller, EPOLL_CTL_ADD, without_delay(fd),
						&events[i]));
			} else if (get(fd, MESSAGE)) {
				scenario->answer(fd, number++);
			} else if (works) {
				return;
			} else {
				close(fd);
			}
		}
		if (is_working)
			spin(MS);
	}
}

static void serve_with_poll(void)
{
	struct pollfd fds[CLIENTS_MAX + 1] = { { .fd = listener, .events = POLLIN } };

	for (int count = 1, number = 0;;) {
		check(poll(fds, count, -1));
		for (int i = count - 1; i > 0; i--) {
			if (fds[i].revents && get(fds[i].fd, MESSAGE))
				scenario->answer(fds[i].fd, number++);
			else if (fds[i].revents)
				fds[i] = fds[--count];
		}
		if (fds->revents)
			fds[count++] = (struct pollfd){
				.fd = without_delay(check(accept(listener, NULL, NULL))),
				.events = POLLIN,
			};
	}
}

/* Clients. */

static void ask(int fd)
{
	long start_ns = clock_ns(CLOCK_MONOTONIC);

	put(fd, MESSAGE);
	if (get(fd, MESSAGE))
		took_ns[__sync_fetch_and_add(&took_count, 1)] =
			clock_ns(CLOCK_MONOTONIC) - start_ns;
}

static void ask_and_rest(int fd)
{
	ask(fd);
	usleep(10000);
}

static void ask_seldom(int fd)
{
	ask(fd);
	usleep(60000);
}

static void ask_and_hear_goodbye(int fd)
{
	ask(fd);
	get(fd, 24);
}

static void ask_without_waiting(int fd)
{
	char answers[16 * MESSAGE];

	put(fd, MESSAGE);
	for (int naps = 1 + rand() % 8; naps--; usleep(2000))
		recv(fd, answers, sizeof(answers), MSG_DONTWAIT);
}

static void subscribe(int fd)
{
	put(fd, MESSAGE);
	for (int i = 0; i < 100; i++)
		get(fd, MESSAGE);
}

static void ask_and_give_up(int fd)
{
	put(fd, MESSAGE);
	usleep(300000);
}

static const struct scenario scenarios[] = {
	{ "naps", serve_with_threads, answer_after_a_nap, ask_and_rest, 4, 40 },
	{ "quick", serve_with_threads, answer_at_once, ask, 1, 20000 },
	{ "files", serve_with_threads, answer_with_a_file, ask_and_rest, 2, 10 },
	/* Over 100, so that one client's delay outside its calls does not set the p99. */
	{ "many-files", serve_with_threads, answer_with_a_file, ask_and_rest, 8, 13 },
	{ "goodbye", serve_with_threads, answer_then_say_goodbye, ask_and_hear_goodbye, 4, 1 },
	{ "multiplexed", serve_with_threads, answer_in_any_order, ask_without_waiting, 1, 150 },
	{ "pushed", serve_with_threads, answer_for_ever, subscribe, 1, 1 },
	{ "timeouts", serve_with_threads, answer_never, ask_and_give_up, 1, 3, true },
	{ "queue", serve_one_by_one, answer_after_a_nap, ask, 6, 12, true },
	{ "hung", serve_one_by_one, answer_by_hanging, ask, 3, 1, true },
	{ "computing", serve_in_a_loop, answer_after_computing, ask_and_rest, 2, 20 },
	{ "blocking", serve_in_a_loop, answer_after_blocking, ask_and_rest, 2, 20 },
	{ "nesting", serve_in_a_loop, answer_after_nesting, ask_and_rest, 2, 20 },
	{ "selecting", serve_with_poll, answer_after_selecting, ask_and_rest, 2, 20 },
	{ "frozen", serve_in_a_loop, answer_by_hanging, ask, 1, 1 },
	{ "slices", serve_in_a_loop, answer_at_once, ask_seldom, 1, 10 },
};

static pthread_barrier_t all_have_asked;

static void *run_client(void *argument)
{
	int fd = (long)argument;

	for (int i = 0; i < scenario->requests; i++) {
		if (scenario->reconnects)
			fd = dial();
		scenario->client(fd);
		/* A loop on poll() is known for one only once it has gone between its clients. */
		if (!i && scenario->server == serve_with_poll)
			pthread_barrier_wait(&all_have_asked);
		if (scenario->reconnects || i == scenario->requests - 1)
			close(fd);
	}
	return NULL;
}

static void open_listener(bool is_tcp)
{
	struct sockaddr_in loopback = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_un named = { AF_UNIX };
	int length = sprintf(named.sun_path + 1, "turns-%d", getpid());

	listener = check(socket(is_tcp ? AF_INET : AF_UNIX, SOCK_STREAM, 0));
	check(is_tcp ? bind(listener, (struct sockaddr *)&loopback, sizeof(loopback))
		     : bind(listener, (struct sockaddr *)&named, sizeof(short) + 1 + length));
	check(listen(listener, 50));
	check(getsockname(listener, (struct sockaddr *)&address, &address_size));
}

static bool is_at_rest(pid_t server)
{
	char text[256];
	glob_t threads = { 0 };
	bool rests = true;

	snprintf(text, sizeof(text), "/proc/%d/task/*/stat", server);
	glob(text, 0, NULL, &threads);
	for (size_t i = 0; rests && i < threads.gl_pathc; i++) {
		FILE *file = fopen(threads.gl_pathv[i], "r");

		rests = file && fgets(text, sizeof(text), file) &&
			strchr("SZ", strrchr(text, ')')[2]);
		if (file)
			fclose(file);
	}
	globfree(&threads);
	return rests;
}

static void await_rest(pid_t server)
{
	while (!is_at_rest(server))
		usleep(1000);
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static void print_measured(pid_t server)
{
	qsort(took_ns, took_count, sizeof(long), compare);
	printf("server %d\ncount %d\n", server, took_count);
	if (address.ss_family == AF_INET)
		printf("port %d\n", ntohs(((struct sockaddr_in *)&address)->sin_port));
	if (took_count)
		printf("p50 %ld\np99 %ld\nmax %ld\n", took_ns[(took_count + 1) / 2 - 1],
		       took_ns[(took_count * 99 + 99) / 100 - 1], took_ns[took_count - 1]);
}

int main(int argc, char **argv)
{
	pthread_t clients[CLIENTS_MAX];
	long fds[CLIENTS_MAX] = { 0 };

	for (size_t i = 0; argc > 2 && i < sizeof(scenarios) / sizeof(*scenarios); i++)
		if (!strcmp(argv[1], scenarios[i].name))
			scenario = &scenarios[i];
	if (!scenario)
		return 2;
	open_listener(!strcmp(argv[2], "tcp"));

	pid_t server = check(fork());

	if (!server) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_NAME, "server");
		scenario->server();
		return 0;
	}
	close(listener);
	for (int i = 0; i < scenario->clients && !scenario->reconnects; i++)
		fds[i] = dial();
	/* An event loop is known for one only once it has slept in its poll. */
	await_rest(server);
	if (argc > 3) {
		puts("ready");
		fflush(stdout);
		getchar();
	}
	pthread_barrier_init(&all_have_asked, NULL, scenario->clients);
	for (int i = 0; i < scenario->clients; i++)
		pthread_create(&clients[i], NULL, run_client, (void *)fds[i]);
	for (int i = 0; i < scenario->clients; i++)
		pthread_join(clients[i], NULL);
	print_measured(server);
	/* Lets its last write return. */
	await_rest(server);
	kill(server, SIGKILL);
	waitpid(server, NULL, 0);
	return 0;
}

/* One wait of each kind, each in a function of its own, for the tests of reasons and objects.
 *
 * usage: waits FOLDER
 * Lines "NAME NUMBER" on stdout are the inodes, ports and ids that the waits were on. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define WAITS_IN(name, call)                                                                       \
	FRAME static void name(int fd)                                                             \
	{                                                                                          \
		check((call) >= 0, #name);                                                         \
	}

static char buffer[1 << 20];
static pthread_mutex_t global_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t locked;

static void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(1);
	}
}

WAITS_IN(read_pipe, read(fd, buffer, 1))
WAITS_IN(read_next_pipe, read(fd, buffer, 1))
WAITS_IN(read_replaced_pipe, read(fd, buffer, 1))
WAITS_IN(read_tcp, read(fd, buffer, 1))
WAITS_IN(read_unix, recv(fd, buffer, 1, 0))
WAITS_IN(read_event, read(fd, buffer, 8))
WAITS_IN(read_inotify, read(fd, buffer, 4096))
WAITS_IN(send_file, sendfile(fd, open("/dev/zero", O_RDONLY), NULL, 1))
WAITS_IN(poll_pipe, poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1))
WAITS_IN(poll_nothing, poll(NULL, 0, fd))
WAITS_IN(wait_epoll, epoll_wait(fd, &(struct epoll_event){ 0 }, 1, 30))
WAITS_IN(accept_tcp, accept(fd, NULL, NULL))
WAITS_IN(wait_child, waitpid(fd, NULL, 0))
WAITS_IN(stop_self, raise(fd))
WAITS_IN(lock_file, flock(fd, LOCK_EX))
WAITS_IN(sync_file, fsync(fd))
WAITS_IN(read_file, pread(fd, buffer, sizeof(buffer), 0))
WAITS_IN(lock_mutex, fd + pthread_mutex_lock(&global_lock))

/* Returns once the main thread has been asleep for a while, however busy the machine is. */
static void let_main_block(pid_t pid)
{
	char path[64], line[256];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	for (int asleep = 0; asleep < 3; usleep(10000)) {
		FILE *file = fopen(path, "r");

		check(file && fgets(line, sizeof(line), file), path);
		asleep = strchr("ST", strrchr(line, ')')[2]) ? asleep + 1 : 0;
		fclose(file);
	}
}

static void write_to(int fd)
{
	check(write(fd, &(uint64_t){ 1 }, 8) == 8, "write");
}

static void drain(int fd)
{
	while (recv(fd, buffer, sizeof(buffer), MSG_DONTWAIT) > 0)
		;
}

static void make_folder(int mode)
{
	check(!mkdir("new", mode), "mkdir");
}

static struct sockaddr_in server = { .sin_family = AF_INET };

static void connect_to_server(int fd)
{
	check(!connect(fd, (void *)&server, sizeof(server)), "connect");
}

static void continue_parent(int pid)
{
	kill(pid, SIGCONT);
}

static void do_nothing(int unused)
{
}

/* A child ends the wait, with `action` or by its exit. */
static pid_t later(void (*action)(int), int fd)
{
	pid_t child = fork();

	if (!child) {
		pthread_setname_np(pthread_self(), "helper");
		let_main_block(getppid());
		action(fd);
		_exit(0);
	}
	return child;
}

static void with_helper(void (*wait_on)(int), int fd, void (*action)(int), int other_fd)
{
	pid_t child = later(action, other_fd);

	wait_on(fd);
	waitpid(child, NULL, 0);
}

static void print_inode(const char *name, int fd)
{
	struct stat status;

	check(!fstat(fd, &status), "fstat");
	dprintf(STDOUT_FILENO, "%s %lu\n", name, status.st_ino);
}

static void on_pipe(const char *name, void (*wait_on)(int))
{
	int ends[2];

	check(!pipe(ends), "pipe");
	print_inode(name, ends[0]);
	with_helper(wait_on, ends[0], write_to, ends[1]);
	close(ends[0]);
	close(ends[1]);
}

static void *replace_descriptor(void *pointer)
{
	int *ends = pointer, others[2];

	let_main_block(getpid());
	check(!pipe(others) && dup2(others[0], ends[0]) >= 0, "dup2");
	close(others[0]);
	print_inode("replacement", ends[0]);
	write_to(ends[1]);
	return NULL;
}

static void *hold_lock(void *unused)
{
	pthread_setname_np(pthread_self(), "holder");
	pthread_mutex_lock(&global_lock);
	pthread_barrier_wait(&locked);
	let_main_block(getpid());
	pthread_mutex_unlock(&global_lock);
	return unused;
}

static void with_threads(void)
{
	pthread_t thread;
	int ends[2];

	check(!pipe(ends), "pipe");
	check(!pthread_create(&thread, NULL, replace_descriptor, ends), "thread");
	read_replaced_pipe(ends[0]);
	pthread_join(thread, NULL);
	pthread_barrier_init(&locked, NULL, 2);
	check(!pthread_create(&thread, NULL, hold_lock, NULL), "thread");
	pthread_barrier_wait(&locked);
	lock_mutex(0);
	pthread_join(thread, NULL);
}

static void on_sockets(void)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	struct sockaddr_un name = { AF_UNIX, "door" };
	socklen_t size = sizeof(server);

	server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	check(!bind(listener, (void *)&server, size) && !listen(listener, 4) &&
		      !getsockname(listener, (void *)&server, &size),
	      "listen");
	dprintf(STDOUT_FILENO, "port %d\n", ntohs(server.sin_port));
	connect_to_server(client);
	with_helper(read_tcp, client, write_to, accept(listener, NULL, NULL));
	with_helper(accept_tcp, listener, connect_to_server, socket(AF_INET, SOCK_STREAM, 0));

	listener = socket(AF_UNIX, SOCK_STREAM, 0);
	client = socket(AF_UNIX, SOCK_STREAM, 0);
	check(!bind(listener, (void *)&name, sizeof(name)) && !listen(listener, 4) &&
		      !connect(client, (void *)&name, sizeof(name)),
	      "connect");

	int peer = accept(listener, NULL, NULL);

	with_helper(read_unix, client, write_to, peer);
	while (send(client, buffer, 4096, MSG_DONTWAIT) > 0)
		;
	with_helper(send_file, client, drain, peer);
}

FRAME static void fault_in(const volatile char *memory)
{
	buffer[0] = memory[0];
}

static void on_files(void)
{
	int fd = open("data file", O_RDWR | O_CREAT, 0600), again = open("data file", O_RDONLY);

	check(fd >= 0 && !flock(again, LOCK_EX), "open");

	pid_t child = later(do_nothing, 0);

	close(again);
	lock_file(fd);
	waitpid(child, NULL, 0);
	/* Several times, since a fast disk can answer before the thread has left the CPU. */
	for (int round = 0; round < 5; round++) {
		check(pwrite(fd, buffer, sizeof(buffer), 0) == sizeof(buffer), "write");
		sync_file(fd);
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
		read_file(fd);
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);

		char *memory = mmap(NULL, sizeof(buffer), PROT_READ, MAP_SHARED, fd, 0);

		check(memory != MAP_FAILED, "mmap");
		fault_in(memory);
		munmap(memory, sizeof(buffer));
	}
}

int main(int argc, char **argv)
{
	int event = eventfd(0, 0), changes = inotify_init();

	check(argc == 2 && !chdir(argv[1]), "usage: waits FOLDER");
	on_pipe("pipe", read_pipe);
	on_pipe("next_pipe", read_next_pipe);
	on_pipe("polled_pipe", poll_pipe);
	with_helper(read_event, event, write_to, event);
	check(inotify_add_watch(changes, ".", IN_CREATE) >= 0, "inotify");
	with_helper(read_inotify, changes, make_folder, 0700);
	for (int round = 0; round < 4; round++) {
		poll_nothing(30);
		wait_epoll(epoll_create1(0));
	}
	wait_child(later(do_nothing, 0));
	with_helper(stop_self, SIGSTOP, continue_parent, getpid());
	on_sockets();
	on_files();
	with_threads();
	return 0;
}

/* Processes whose code or identity changes. Usage: lives MODE [ARGUMENT...] */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "nap.h"

static char **arguments;

static void check(int holds, const char *what)
{
	if (!holds) {
		perror(what);
		exit(1);
	}
}

static FRAME void brief(void)
{
	nap(2);
}

static FRAME void *exec_in_thread(void *unused)
{
	nap(20);
	execv(arguments[0], arguments);
	return unused;
}

static FRAME void thread_exec(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, exec_in_thread, NULL);
	pause();
}

static FRAME void in_vfork_child(void)
{
	nap(30);
	execv(arguments[0], arguments);
	_exit(1);
}

static FRAME void vfork_exec(void)
{
	/* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
	if (vfork() == 0)
		in_vfork_child(); /* NOLINT(clang-analyzer-unix.Vfork) */
	wait(NULL);
}

static FRAME void spawn_many(void)
{
	for (int i = 0; arguments[i]; i++) {
		pid_t pid;

		check(!posix_spawn(&pid, arguments[i], NULL, NULL,
				   (char *[]){ arguments[i], "brief", NULL }, environ),
		      arguments[i]);
		wait(NULL);
	}
}

static FRAME void renamed(void)
{
	prctl(PR_SET_NAME, "before");
	nap(20);
	prctl(PR_SET_NAME, "after");
	nap(20);
}

/* Runs each program as pid 77. Only for a PID namespace of one's own. */
static FRAME void reuse_pid(void)
{
	for (int i = 0; arguments[i]; i++) {
		pid_t wanted = 77;
		struct clone_args how = { .exit_signal = SIGCHLD,
					  .set_tid = (uintptr_t)&wanted,
					  .set_tid_size = 1 };
		long pid = syscall(SYS_clone3, &how, sizeof(how));

		check(pid >= 0, "clone3");
		if (pid == 0)
			_exit(execl(arguments[i], arguments[i], "brief", NULL));
		wait(NULL);
	}
}

static FRAME void *outlive_leader(void *unused)
{
	puts("ready");
	fflush(stdout);
	exit(getchar() == EOF);
	return unused;
}

static FRAME void leader_exits(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, outlive_leader, NULL);
	pthread_exit(NULL);
}

static FRAME void plugins(void)
{
	for (int i = 0; arguments[i]; i++) {
		void *library = dlopen(arguments[i], RTLD_NOW);
		void (*run)(void) = library ? dlsym(library, "run") : NULL;

		check(run != NULL, arguments[i]);
		printf("%p\n", run);
		run();
		dlclose(library);
	}
}

/* Each child loads its own plugin after the fork, and all run at once. */
static FRAME void forked_plugins(void)
{
	for (int i = 0; arguments[i]; i++) {
		if (fork())
			continue;

		void *library = dlopen(arguments[i], RTLD_NOW);
		void (*run)(void) = library ? dlsym(library, "run") : NULL;

		check(run != NULL, arguments[i]);
		printf("%p\n", run);
		for (int round = 0; round < 30; round++)
			run();
		exit(0);
	}
	while (wait(NULL) > 0)
		;
}

static FRAME void called_back(void)
{
	nap(20);
}

/* Calls through two pieces of generated code. For each it first prints its address, and waits for
 * a byte, so that the test can write the perf map. */
static FRAME void generate_calls_of(void (*callback)(void))
{
#ifdef __x86_64__
	static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
#else
	static const char code[] = "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\x00\x00\x3f\xd6"
				   "\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6";
#endif
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	puts("ready");
	for (char *piece = page; piece < page + 128; piece += 64) {
		memcpy(piece, code, sizeof(code));
		__builtin___clear_cache(piece, piece + sizeof(code));
		printf("%p\n", piece);
		fflush(stdout);
		getchar();
		((void (*)(void (*)(void)))piece)(callback);
	}
}

static FRAME void generate(void)
{
	generate_calls_of(called_back);
}

static FRAME void linger(void)
{
	getchar();
}

static FRAME void generate_and_linger(void)
{
	generate_calls_of(linger);
}

FRAME int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "brief", brief },
		{ "thread_exec", thread_exec },
		{ "vfork_exec", vfork_exec },
		{ "spawn_many", spawn_many },
		{ "renamed", renamed },
		{ "reuse_pid", reuse_pid },
		{ "plugins", plugins },
		{ "leader_exits", leader_exits },
		{ "generate_and_linger", generate_and_linger },
		{ "generate", generate },
		{ "forked_plugins", forked_plugins },
	};

	arguments = argv + 2;
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) == 0) {
			modes[i].run();
			return 0;
		}
	}
	return 2;
}

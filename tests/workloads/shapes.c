/* Stacks of known shapes. Usage: shapes MODE [NUMBER] */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "nap.h"

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

#pragma weak _DYNAMIC /* a static build has none */

static long number;

static inline __attribute__((always_inline)) void inlined(void)
{
	nap(30); /* the line of inlined */
	KEEP(0);
}

static FRAME void inner(void)
{
	inlined(); /* the line of inner */
}

FRAME void outer(void)
{
	inner();
}

/* Twice, because the second stack of a kind is unwound by other code than the first. */
static FRAME void chain(void)
{
	outer();
	outer();
}

static FRAME void handler(int signal_number)
{
	(void)signal_number;
	chain();
}

static FRAME void interrupted(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
}

static FRAME void alternate(void)
{
	static char memory[1 << 16];
	int flags = number ? 1U << 31 : 0; /* SS_AUTODISARM: the kernel forgets it meanwhile */

	sigaltstack(&(stack_t){ memory, flags, sizeof(memory) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
}

static FRAME void large(void)
{
	char *memory = __builtin_alloca(number * 1024 + 1);

	memset(memory, 1, number * 1024);
	KEEP(memory);
	chain();
}

static FRAME void realigned(void)
{
	_Alignas(256) char fixed[256];
	char *variable = __builtin_alloca(number + 1);

	KEEP(fixed);
	KEEP(variable);
	chain();
}

static FRAME void absent(void)
{
	char memory[40 * 1024];
	uintptr_t page = getpagesize(), start = ((uintptr_t)memory + page) / page * page;

	KEEP(memory);
	madvise((void *)start, ((uintptr_t)memory + sizeof(memory) - start) / page * page,
		MADV_DONTNEED);
	chain();
}

static FRAME void recurse(long depth, long ms)
{
	if (depth > 1)
		recurse(depth - 1, ms);
	else
		nap(ms);
}

static FRAME void deep(void)
{
	recurse(number, 30);
	recurse(number, 30);
}

static FRAME void wide(long depth)
{
	char memory[10 * 1024];

	memset(memory, 1, sizeof(memory));
	KEEP(memory);
	if (depth > 1)
		wide(depth - 1);
	else
		for (int i = 0; i < 40; i++)
			nap(2);
}

static FRAME void first(void)
{
	wide(number);
}

static FRAME void second(void)
{
	wide(number);
}

/* Large stacks that differ in one word, far up. */
static FRAME void heavy(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
	first();
	second();
}

static FRAME void left(void)
{
	recurse(number, 2);
}

static FRAME void right(void)
{
	recurse(number, 2);
}

/* Same pc, same sp, and the same bytes for a long way up. */
static FRAME void twins(void)
{
	for (int i = 0; i < 30; i++)
		(i % 3 ? right : left)();
}

static FRAME void coroutine(void)
{
	static char memory[1 << 16];
	ucontext_t caller, callee;

	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = memory, .ss_size = sizeof(memory) };
	callee.uc_link = &caller;
	makecontext(&callee, chain, 0);
	swapcontext(&caller, &callee);
}

static FRAME void read_clock(void)
{
	struct timespec now;

	while (clock() < CLOCKS_PER_SEC / 5)
		for (int i = 0; i < 100000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

/* Makes a PLT stub jump to itself until a timer ends the process. Needs -fno-pie -no-pie, where
 * the address of a function is that of its stub. */
static FRAME void spin_in_stub(void)
{
	const ElfW(Dyn) *entry = _DYNAMIC;

	while (entry->d_tag != DT_PLTGOT)
		entry++;

	void *volatile *slot = (void **)entry->d_un.d_ptr, *real = dlsym(RTLD_NEXT, "getppid");

	KEEP(getppid());
	while (*slot != real)
		slot++;
	*slot = getppid;
	signal(SIGVTALRM, _exit);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 50000 }, NULL);
	KEEP(getppid());
}

static int compare_slowly(const void *a, const void *b)
{
	return pause() + (a < b);
}

static FRAME void *in_callback(void *unused)
{
	int pair[2] = { 0 };

	qsort(pair, 2, sizeof(*pair), compare_slowly);
	return unused;
}

static FRAME void *on_condition(void *unused)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

	pthread_mutex_lock(&lock);
	pthread_cond_wait(&never, &lock);
	return unused;
}

static void pause_on_signal(int signal_number)
{
	KEEP(pause() + signal_number);
}

static FRAME void *in_handler(void *unused)
{
	signal(SIGUSR2, pause_on_signal);
	raise(SIGUSR2);
	return unused;
}

/* Four threads that stay blocked until a byte arrives. */
static FRAME void stuck(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, in_callback, NULL);
	pthread_create(&thread, NULL, on_condition, NULL);
	pthread_create(&thread, NULL, in_handler, NULL);
	puts("ready");
	fflush(stdout);
	getchar();
	chain();
}

FRAME int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "chain", chain },
		{ "interrupted", interrupted },
		{ "alternate", alternate },
		{ "large", large },
		{ "realigned", realigned },
		{ "absent", absent },
		{ "deep", deep },
		{ "twins", twins },
		{ "coroutine", coroutine },
		{ "read_clock", read_clock },
		{ "heavy", heavy },
		{ "stuck", stuck },
		{ "spin_in_stub", spin_in_stub },
	};

	number = argc > 2 ? atol(argv[2]) : 0;
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) == 0) {
			modes[i].run();
			return 0;
		}
	}
	return 2;
}

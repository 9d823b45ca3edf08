/* Functions whose calls --span could miss, or which its probes could break. The test builds it
 * in several ways.
 *
 * usage: span_gaps calls|longjmp|exit|kill|exec|leader|cancel
 * `calls` prints how often it called `dispatch`. `leader` runs on without its main thread until
 * its input ends. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static volatile int sink;
static int hits;
static jmp_buf way_out;

APART __attribute__((cold)) int complain(int number)
{
	return sink += number;
}

APART int step(int number)
{
	return sink + number;
}

int step_by_another_name(int number) __attribute__((alias("step")));

/* Only the switch's table leads to its cold cases. */
APART int dispatch(int number)
{
	step(number);
	switch (number) {
	case 0:
		return step(1) + 3;
	case 1:
		return sink += 2;
	case 2:
		return sink *= 3;
	case 3:
		return complain(number) + 7;
	case 4:
		return sink -= 9;
	case 5:
		return complain(9);
	case 6:
		return sink ^= 4;
	}
	__builtin_unreachable();
}

/* The compiler moves the test into the callers. */
static int mostly_idle(int rounds)
{
	if (__builtin_expect(rounds < 0, 1))
		return 0;
	for (int i = 0; i < rounds; i++) {
		sink += step(1) * step(2) * step(3) * step(4);
		sink += step(5) * step(6) * step(7) * step(8);
	}
	return sink;
}

int (*volatile mostly_idle_pointer)(int) = mostly_idle;

APART void count_hit(void)
{
	__atomic_fetch_add(&hits, 1, __ATOMIC_SEQ_CST);
}

APART void *look_up(const char *name)
{
	return dlsym(RTLD_NEXT, name);
}

APART void *look_up_puts(void)
{
	return look_up("puts");
}

APART int linger(void)
{
	return poll(NULL, 0, -1);
}

APART void leave(const char *how)
{
	if (!strcmp(how, "longjmp"))
		longjmp(way_out, 1);
	if (!strcmp(how, "exit"))
		exit(0);
	if (!strcmp(how, "kill"))
		raise(SIGKILL);
	if (!strcmp(how, "exec"))
		execlp("true", "true", NULL);
	sink++;
}

static void *outlive(void *leader)
{
	pthread_join((pthread_t)leader, NULL);
	getchar();
	leave("return");
	return NULL;
}

static void say(void *text)
{
	puts(text);
}

static void *await_cancellation(void *unused)
{
	pthread_cleanup_push(say, "cleaned up");
	linger();
	pthread_cleanup_pop(0);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 2)
		return 2;
	if (!strcmp(argv[1], "calls")) {
		int calls = 0;

		for (; calls < 21; calls++)
			sink = dispatch(calls % 7) + mostly_idle(sink & 1) + mostly_idle(sink & 2);
		printf("dispatch %d\n", calls);
	} else if (!strcmp(argv[1], "leader")) {
		pthread_create(&thread, NULL, outlive, (void *)pthread_self());
		pthread_exit(NULL);
	} else if (!strcmp(argv[1], "cancel")) {
		pthread_create(&thread, NULL, await_cancellation, NULL);
		pthread_cancel(thread);
		pthread_join(thread, NULL);
	} else {
		leave("return");
		if (!setjmp(way_out))
			leave(argv[1]);
		leave("return");
	}
	return 0;
}

/* Two coroutines on one thread, which yield from inside a function and by its tail call. */
#include <stdio.h>
#include <ucontext.h>

#define APART __attribute__((noipa))

enum {
	COROUTINES = 2,
	TURNS = 24
};

static volatile int sink;
static ucontext_t scheduler, coroutines[COROUTINES];

static APART void yielding(int number)
{
	swapcontext(&coroutines[number], &scheduler);
	sink = number;
}

static APART int yielding_last(int number)
{
	return swapcontext(&coroutines[number], &scheduler);
}

static void coroutine(int number)
{
	for (;;) {
		yielding(number);
		yielding_last(number);
	}
}

int main(void)
{
	static char stacks[COROUTINES][1 << 16];

	for (int i = 0; i < COROUTINES; i++) {
		getcontext(&coroutines[i]);
		coroutines[i].uc_stack = (stack_t){ stacks[i], .ss_size = sizeof(stacks[i]) };
		makecontext(&coroutines[i], (void (*)(void))coroutine, 1, i);
	}
	for (int turn = 0; turn < TURNS; turn++)
		swapcontext(&scheduler, &coroutines[turn % COROUTINES]);
	puts("finished");
	return 0;
}

/* Built without unwind tables. Each thread waits below another shape of frame, and says so in its
 * name; the main thread holds the lock and ends the process. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "../nap.h"

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int choice = 3;

/* Leaves the frame pointer as its caller set it, which a walk by that register would skip. */
void by_hand(void (*callee)(long), long argument);
#ifdef __x86_64__
__asm__(".text\n.globl by_hand\n.type by_hand, @function\nby_hand:\n"
	"push %rbx; sub $40, %rsp; mov %rdi, %rbx; mov %rsi, %rdi; push %r12; call *%rbx\n"
	"pop %r12; lea 40(%rsp), %rsp; pop %rbx; ret\n.size by_hand, . - by_hand");
#else
__asm__(".text\n.globl by_hand\n.type by_hand, %function\nby_hand:\n"
	"sub sp, sp, 48; str x30, [sp, 24]; mov x2, x0; mov x0, x1; blr x2\n"
	"ldr x30, [sp, 24]; add sp, sp, 48; ret\n.size by_hand, . - by_hand");
#endif

static FRAME void variable(void)
{
	KEEP(__builtin_alloca(choice * 1000));
	by_hand(nap, 20);
}

static FRAME void endless(void)
{
	for (;;)
		nap(20);
}

static FRAME void dispatch(void)
{
	for (long turn = 0;; turn++) {
		switch (choice) {
		case 0:
			KEEP(rand());
			break;
		case 1:
			srand(turn);
			break;
		case 2:
			choice = turn;
			break;
		case 3:
			nap(20);
			break;
		case 4:
			KEEP(malloc(turn + 1));
			break;
		case 5:
			abort();
		}
	}
}

static FRAME void take(void)
{
	pthread_mutex_lock(&lock);
}

static const struct shape {
	const char *name;
	void (*run)(void);
} shapes[] = {
	{ "variable", variable },
	{ "endless", endless },
	{ "dispatch", dispatch },
	{ "take", take },
};

static FRAME void *start(void *pointer)
{
	const struct shape *shape = pointer;

	prctl(PR_SET_NAME, shape->name);
	shape->run();
	return NULL;
}

FRAME int main(void)
{
	pthread_t thread;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++)
		pthread_create(&thread, NULL, start, (void *)&shapes[i]);
	nap(300);
	pthread_mutex_unlock(&lock);
	pthread_join(thread, NULL);
	exit(0);
}

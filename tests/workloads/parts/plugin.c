/* Built with different names and frame sizes, to give different code at the same addresses. */
#include "../nap.h"

#ifndef NAME
#define NAME waiter
#define FRAME_SIZE 200
#endif

static FRAME void NAME(void)
{
	char memory[FRAME_SIZE];

	__asm__ volatile("" : : "r"(memory) : "memory");
	nap(10);
}

FRAME void run(void)
{
	NAME();
	NAME();
}

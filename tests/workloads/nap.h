/* For workloads whose stacks are the point: each FRAME function keeps its frame and its name. */
#pragma once

#include <time.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static FRAME void nap(long ms)
{
	struct timespec left = { ms / 1000, ms % 1000 * 1000000 };

	while (nanosleep(&left, &left))
		continue;
}

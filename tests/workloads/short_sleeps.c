/* Short sleeps from callers that the registers cannot tell apart.
 *
 * usage: short_sleeps phases|rare|bursts
 * Lines "NAME MICROSECONDS" on stdout say how long it slept under each caller. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

enum {
	SLEEPS = 8000,
	PHASE_SLEEPS = 500,
	RARE_ONE_IN = 20,
	BURST_SLEEPS = 16,
	BURST_CYCLE = 233
};

static long now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static FRAME void one(void)
{
	usleep(200);
}

static FRAME void other(void)
{
	usleep(200);
}

int main(int argc, char **argv)
{
	const char *pattern = argc > 1 ? argv[1] : "";
	long slept_us[2] = { 0 };
	/* A rare caller needs more of them for enough samples. */
	int sleeps = strcmp(pattern, "rare") == 0 ? 2 * SLEEPS : SLEEPS;

	for (int i = 0; i < sleeps; i++) {
		int second = (!strcmp(pattern, "phases") && i / PHASE_SLEEPS % 3 == 2) ||
			     (!strcmp(pattern, "bursts") && i % BURST_CYCLE < BURST_SLEEPS) ||
			     (!strcmp(pattern, "rare") && random() % RARE_ONE_IN == 0);
		long began_us = now_us();

		(second ? other : one)();
		slept_us[second] += now_us() - began_us;
	}
	printf("one %ld\nother %ld\n", slept_us[0], slept_us[1]);
	return 0;
}

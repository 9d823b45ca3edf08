/* Leaves a profiler time to attach. */
#pragma once

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* `how` is a number of milliseconds, or "hold" to stop until SIGCONT. */
static void await_profiler(const char *how)
{
	if (strcmp(how, "hold") == 0)
		raise(SIGSTOP);
	else
		usleep(atol(how) * 1000);
}

#pragma once

#include "analysis/findings/delay.h"

/* The texts hold raw names from the profiled program: escape them on output. */
struct finding {
	/* "deadlock", "hang", "quiet", "quality", or the name of a struct delay_kind. */
	const char *kind;
	bool alarming; /* a deadlock, a hang, or a reason to doubt the recording */
	char *title;   /* one sentence */
	VEC(char *) evidence;
	char *command; /* to look further; may be NULL */
	struct gain gain;
	/* Where it shows best, or NO_THREAD. */
	thread_index thread;
	struct interval interval;
};

/* Most important first. A zeroed one is empty. */
struct findings {
	VEC(struct finding) list;
};

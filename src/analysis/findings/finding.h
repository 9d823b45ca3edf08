#pragma once

#include "analysis/scan/recording.h"

/* The texts hold raw names from the profiled program: escape them on output. */
struct finding {
	const char *kind; /* "deadlock", "wait", "span", "run-queue", "cpu", "quiet", "quality" */
	bool alarming;    /* a deadlock, or a reason to doubt the recording */
	char *title;      /* one sentence */
	VEC(char *) evidence;
	char *command; /* to look further; may be NULL */
	/* Where it shows best, or NO_THREAD. */
	thread_index thread;
	uint64_t from_ns, to_ns;
	uint64_t weight_ns; /* the thread time at stake */
};

/* Most important first. A zeroed one is empty. */
struct findings {
	VEC(struct finding) list;
};

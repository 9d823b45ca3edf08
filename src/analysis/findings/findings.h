/* The few things in a recording that a person should read first. */
#pragma once

#include "analysis/summary/summary.h"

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

/* Of the selected threads. `input` gives the state filter, and the files that commands name. */
void findings_collect(struct findings *findings, const struct wait_graph *graph,
		      const struct idle_rule *idle, const struct input *input);
/* The same from a summary that is at hand. */
void findings_of_summary(struct findings *findings, const struct summary *summary,
			 const struct input *input);
void findings_deinit(struct findings *findings);

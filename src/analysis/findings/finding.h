#pragma once

#include "analysis/scan/interval.h"
#include "analysis/scan/recording.h"

/* What a measure would be at best, if the cause went away. */
struct gain {
	const char *measure; /* "p50", "p99" or "duration"; NULL if it cannot be told */
	uint64_t now_ns, without_ns;
};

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

/* Adds a line of evidence. */
#define finding_say(finding, ...) vec_push(&(finding)->evidence, xasprintf(__VA_ARGS__))

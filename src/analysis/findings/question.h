/* Which thread and which interval `why` explains. */
#pragma once

#include "analysis/classify/idle.h"

enum question_kind {
	QUESTION_FINDING, /* where the first finding shows best */
	QUESTION_RANGE,   /* --time */
	QUESTION_SPAN,    /* the slowest call */
	QUESTION_WAIT,    /* the longest wait */
	QUESTION_THREAD,  /* all the time of the busiest thread, since none has a timeline wait */
};

struct question {
	enum question_kind kind;
	thread_index thread;
	struct interval interval;
	size_t rivals; /* the other threads that the filters select */
	const struct span *call;
	bool idle; /* the longest wait is an idle one */
};

/* The graph must be of the whole recording, as a wait is explained by how it ends; --time is
 * applied here. span_name may be NULL. */
MUST_CHECK struct error *question_choose(struct question *question, const struct wait_graph *graph,
					 const struct idle_rule *idle, const struct filter *filter,
					 const char *span_name);

/* A piece of a critical path, with the facts that say why it took that time. */
#pragma once

#include "analysis/findings/subject.h"

/* What one thread, or one group of goroutines, was doing. */
struct activity {
	thread_index thread; /* NO_THREAD for none, and for tasks */
	string_id comm, label;
	uint8_t state;
	struct cause cause;      /* if runnable, `reason` is that of the queue */
	const struct wait *wait; /* NULL on a CPU, and for a sampled wait */
	const struct task_group *tasks;
	object_id upstream; /* that it awaits an answer from: an endpoint, or a connection to one */
	bool idle;
	bool released; /* all that is known of this holder is the stack where it let go */
};

#define NOBODY ((struct activity){ .thread = NO_THREAD })

/* Something that only one thread, or only a few, can have at a time. */
enum contention {
	CONTENTION_NONE,
	CONTENTION_POOL,
	CONTENTION_LOCK,
	CONTENTION_GIL,
};

struct step {
	const struct summary *summary;
	const struct subject *subject;
	const struct instance *instance;
	uint64_t ns;
	/* The first wait on the way that is for something contended; else the first that is not
	 * idle. And with contention, what the thread that had it did. */
	struct activity waiter, holder;
	enum contention contention;
	struct activity end; /* where the path ends */
	const struct pause *pause;
	/* It waited for a connection to this one, since all were in use. */
	const struct request_stats *full_upstream;
	bool paused;     /* by its runtime, also where `pause` is not known */
	bool stalled;    /* the instance's event loop was kept from its poll */
	bool queued;     /* its thread was busy with other requests */
	bool unanswered; /* nothing had come yet from end.upstream, if there is one */
	bool aside;      /* its event loop had put it aside, for something that holds no thread */
	bool behind_job; /* it had handed work to a thread that was still busy with an earlier job
			  */
	bool ends_in_server; /* a thread that answers requests */
	bool scans;          /* a database goes through all rows of a table */
	bool serial;         /* the command did nothing else, though it could */
	bool reclaiming;     /* the kernel was freeing memory for the end of the path */
};

typedef void step_taker(void *context, const struct step *step);

/* Its thread's name at the time. */
static inline string_id activity_name(const struct wait_graph *graph,
				      const struct activity *activity)
{
	if (activity->thread == NO_THREAD)
		return activity->comm;

	const struct thread *thread = &graph->recording->threads.items[activity->thread];
	string_id label = activity->wait ? activity->wait->waiter->label : activity->label ?: thread->label;

	return thread->pid == thread->tid && label ? label : activity->comm ?: thread->comm;
}

static inline bool activity_is_known(const struct activity *activity)
{
	return activity->thread != NO_THREAD || activity->tasks;
}

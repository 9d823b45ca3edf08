/* The waits and samples that a reader's filters select, with what is known of each. */
#pragma once

#include "analysis/classify/idle.h"
#include "analysis/scan/filter.h"

struct selection {
	const struct wait_graph *graph;
	const struct idle_rule *idle;
	const struct filter *filter;
	struct blame blame;
	bool owns_blame;
};

/* A timeline wait, or one state of a sampled short wait, without what --state leaves out. */
struct wait_share {
	const struct wait *wait; /* NULL if sampled */
	thread_index thread;
	string_id comm;
	struct cause cause; /* the stack is by_name */
	uint64_t blocked_ns, runnable_ns;
	uint64_t behind_ns; /* other threads' time whose critical path ends here */
	/* How many waits it stands for, and the length of one. Of the parts of a split wait only
	 * the last counts, with the length of all. */
	double count;
	uint64_t length_ns;
	uint64_t blocked_length_ns, runnable_length_ns; /* the same for each state alone */
	bool idle;
	bool is_uncounted; /* its length is not known, so neither is how many it stands for */
};

void selection_init(struct selection *selection, const struct wait_graph *graph,
		    const struct idle_rule *idle, const struct filter *filter);
void selection_deinit(struct selection *selection);

static inline bool selection_has_thread(const struct selection *selection, thread_index thread)
{
	return selection->graph->recording->threads.items[thread].selected;
}

/* Thread by thread. With --no-idle the idle ones are left out. */
void selection_each_wait(const struct selection *selection,
			 void (*take)(void *context, const struct wait_share *share),
			 void *context);
/* The samples of on-CPU time, made-up ones included. */
void selection_each_running(const struct selection *selection,
			    void (*take)(void *context, const struct sample *sample),
			    void *context);

/* Counts the threads of a group whose items come thread by thread. */
struct thread_counter {
	uint32_t count;
	thread_index latest;
	string_id comm; /* 0 if they have different names */
};

static inline void thread_counter_add(struct thread_counter *counter, thread_index thread,
				      string_id comm)
{
	if (counter->count && counter->latest == thread) {
		/* A thread that is renamed goes by its later name. */
		counter->comm = counter->count == 1 ? comm : counter->comm;
		return;
	}
	counter->comm = !counter->count || counter->comm == comm ? comm : 0;
	counter->count++;
	counter->latest = thread;
}

/* Who and where a delay is: its steps, summed by what the threads were doing. */
#pragma once

#include "analysis/findings/delay.h"
#include "analysis/scan/keyed.h"

struct site {
	struct activity at; /* its longest piece. On a CPU: the stack that most of it is in */
	uint64_t ns, longest_ns;
	bool several_threads, several_names, several_objects;
	struct map cpu_stacks; /* time by graph_place() */
};

/* Longest first, once finished. A zeroed one is empty. */
struct sites {
	VEC(struct site) list;
	struct key_index index;
};

void sites_add(struct sites *sites, const struct wait_graph *graph, const struct activity *activity,
	       uint64_t ns);
void sites_finish(struct sites *sites, const struct wait_graph *graph);
void sites_deinit(struct sites *sites);

/* The wait that the thread was in from that time to the end, or NULL. */
const struct wait *unfinished_wait_since(const struct wait_graph *graph, thread_index thread,
					 uint64_t time_ns);
/* For a wait that is on no path. */
struct activity activity_in(const struct wait *wait);

struct explanation {
	const struct summary *summary;
	const struct delay *delay;
	struct sites waiters, holders, ends;       /* as in struct step */
	const struct instance *worst;              /* has most of the delay */
	const struct pause *pause;                 /* the longest */
	const struct request_stats *full_upstream; /* if most of the steps have one */
	uint64_t full_upstream_ns;
	bool behind_jobs; /* some of the steps are */
};

void explanation_init(struct explanation *explanation, struct stepper *stepper,
		      const struct summary *summary, const struct delay *delay);
void explanation_deinit(struct explanation *explanation);

/* Fills zeroed sites with what the other threads of the process ran during the worst instances. */
void explanation_find_rivals(const struct explanation *explanation, struct sites *rivals);

/* Who asked for the longest pause, and where; its thread is NO_THREAD if nobody did. */
struct activity explanation_find_requester(const struct explanation *explanation);

/* For a hang on a lock that names no owner: fills zeroed sites with those who may hold it. */
void explanation_find_suspects(const struct explanation *explanation, struct sites *suspects);

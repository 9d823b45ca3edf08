/* All that `report` says about the selected threads, as numbers. */
#pragma once

#include "analysis/graph/deadlocks.h"
#include "analysis/graph/launched.h"
#include "analysis/summary/cpu_tables.h"
#include "analysis/summary/locks.h"
#include "analysis/summary/requests.h"
#include "analysis/summary/span_stats.h"
#include "analysis/summary/stalls.h"
#include "analysis/summary/task_table.h"
#include "analysis/summary/wait_tables.h"

struct stack_quality {
	/* Of the time that has a stack or lost it. The rest fell between samples. */
	double whole_share;
	double named_share; /* of frames, each weighed by its stack's time */
	/* Likewise, of the managed frames. */
	double managed_named_share;
	uint64_t managed_ns, unknown_managed_ns; /* on stacks that have such a frame */
	uint64_t lost_ns, unsampled_ns;
};

/* Of the whole target, whatever the filters on threads. */
struct overhead_summary {
	uint64_t bpf_ns;
	/* Of the target's CPU time. The first is what it loses, to both of the others. */
	double share, bpf_share, recorder_share;
	bool slows_target, recorder_distorts;
};

struct summary {
	const struct wait_graph *graph;
	struct selection selection;
	VEC(thread_index) threads;
	uint64_t *idle_ns; /* by thread_index */
	struct totals totals;
	uint64_t switches, all_idle_ns;
	uint64_t threshold_ns, skew_ns; /* the highest of the sources */
	uint64_t histogram[HISTOGRAM_BUCKETS];
	struct wait_tables waits;
	struct task_table tasks;
	struct cpu_tables cpu;
	struct locks locks;
	struct deadlocks deadlocks;
	struct spans spans;
	struct requests requests;
	struct stalls stalls;
	struct launched launch;
	struct stack_quality stacks;
	struct overhead_summary overhead;
};

/* Keeps pointers to all three. */
void summary_init(struct summary *summary, const struct wait_graph *graph,
		  const struct idle_rule *idle, const struct filter *filter);
void summary_deinit(struct summary *summary);

/* Whether serving requests is the program's job, and not the odd health check beside it. */
bool summary_serves(const struct summary *summary);

/* Thread time that is not idle. */
static inline uint64_t summary_active_ns(const struct summary *summary)
{
	return totals_sum(&summary->totals) - summary->all_idle_ns;
}

static inline uint64_t histogram_floor_ns(size_t bucket)
{
	return bucket ? 1ULL << (9 + bucket) : 0;
}

static inline double ratio_of(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

/* The selected waits, summed in several ways. Each table adds up to all the selected waits. */
#pragma once

#include "analysis/classify/selection.h"
#include "analysis/summary/sample_error.h"

struct wait_group {
	/* Those that the table does not group by are of the longest wait. */
	stack_id stack;
	object_id object;
	uint8_t reason; /* of the blocked part, if there is one */
	uint8_t sleep_kind;
	bool idle;
	bool several_objects;
	bool has_uncounted; /* so the count is only the least that it can be */
	struct thread_counter threads;
	uint64_t blocked_ns, runnable_ns;
	uint64_t idle_ns, sampled_ns;               /* parts of their sum */
	struct sample_sums samples, active_samples; /* all, and those that are not idle */
	uint64_t behind_ns;
	double count; /* estimated where short waits were sampled */
	uint64_t max_ns;
	const struct wait *longest; /* NULL if that was a sampled one */
};

typedef VEC(struct wait_group) wait_groups;

/* Who ran on the CPU just before a runnable thread got it. */
struct cpu_holder {
	enum {
		HOLDER_TASK,
		HOLDER_IDLE_CPU,
		HOLDER_THROTTLE,
		HOLDER_UNKNOWN, /* the waits were short, or did not end */
	} kind;
	struct task task; /* one of those with that process and name */
	object_id cgroup; /* whose quota had run out, if that is known */
	uint64_t ns;
};

/* Idle groups come last, and otherwise the greatest delay first. */
struct wait_tables {
	wait_groups waits;   /* by stack, reason, object and idleness */
	wait_groups places;  /* the same without the object and the kernel's frames */
	wait_groups objects; /* by object, reason and idleness; only waits that have an object */
	wait_groups reasons; /* the blocked and the runnable part each under its own */
	VEC(struct cpu_holder) cpu_holders;
	uint64_t sampled_ns; /* of all */
};

/* Give it all of selection_each_wait(). Finishing destroys it. */
struct wait_table_builder *wait_tables_begin(struct wait_tables *tables,
					     const struct wait_graph *graph);
void wait_tables_add(struct wait_table_builder *builder, const struct wait_share *share);
void wait_tables_finish(struct wait_table_builder *builder);
void wait_tables_deinit(struct wait_tables *tables);

static inline uint64_t group_total_ns(const struct wait_group *group)
{
	return group->blocked_ns + group->runnable_ns;
}

/* Its own time unless idle, and the time of the threads that were held up behind it. */
static inline uint64_t group_delay_ns(const struct wait_group *group)
{
	return group_total_ns(group) - group->idle_ns + group->behind_ns;
}

static inline uint64_t group_count(const struct wait_group *group)
{
	return rounded(group->count);
}

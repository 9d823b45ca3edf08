/* The recorder's parts. Only recorder.c, arming.c and checkpoint.c see them all. */
#pragma once

#include "record/costs.h"
#include "record/overload/governor.h"
#include "record/request_log.h"
#include "record/tasks/task_sampler.h"
#include "record/wait_sampler.h"

/* See escalation.h. */
struct escalation {
	uint64_t until_ns;     /* 0 while the hooks are off */
	uint64_t not_again_ns; /* they are on for at most half of the time */
};

struct recorder {
	const struct recorder_options *options;
	int epoll_fd;
	struct target target;
	struct sampling *sampling;
	struct channels *channels;
	struct programs *programs;
	struct kernel_symbols *kernel;
	struct feed feed;
	struct processes processes;
	struct resolver *resolver;
	struct span_notes span_notes;
	struct probes probes;
	struct trigger trigger;
	struct thread_table threads;
	struct intake intake;
	struct thread_snapshot snapshot;
	struct wait_sampler wait_sampler;
	struct escalation escalation;
	struct task_sampler tasks;
	struct go_tracer go_tracer;
	struct request_log requests;
	struct costs costs;
	struct governor governor;
	uint64_t start_ns, checkpoint_ns; /* the latter is the last one's instant */
	uint64_t next_tick_ns, woken_ns;
	bool told_of_daemon;
	size_t kept_catalog_bytes; /* that the catalog had when it was last replaced */
};

static inline uint64_t recorder_end_ns(const struct recorder *recorder)
{
	return recorder->options->duration_ns ? recorder->start_ns + recorder->options->duration_ns
					      : UINT64_MAX;
}

static inline void recorder_forget_gone_targets(struct recorder *recorder)
{
	for (const struct target_member *gone; (gone = target_next_gone(&recorder->target));)
		programs_forget_target(recorder->programs, gone->id);
}

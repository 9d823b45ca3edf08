/* --sample-only: passes over all threads, which keep their accounts and sample their waits. */
#pragma once

#include "record/overload/governor.h"
#include "record/thread_snapshot.h"

struct wait_sampler {
	struct intake *intake;
	struct open_waits *open_waits; /* shared with the checkpoints */
	struct governor *governor;
	uint64_t due_ns; /* of the next pass; UINT64_MAX while the hooks see all waits */
	byte_vec listing;
	VEC(uint32_t) begun; /* the threads whose waits this pass has met first */
};

void wait_sampler_init(struct wait_sampler *sampler, struct thread_snapshot *snapshot,
		       struct governor *governor);
void wait_sampler_deinit(struct wait_sampler *sampler);

/* When it is due, and between a cut and its snapshot. Does nothing without --sample-only. */
MUST_CHECK struct error *wait_sampler_pass(struct wait_sampler *sampler);

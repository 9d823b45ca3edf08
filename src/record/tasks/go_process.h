/* A Go process as both ways of recording its goroutines see it: its layout, and what a parked
 * goroutine's stack says about the wait. */
#pragma once

#include "record/tasks/go_layout.h"
#include "record/tasks/task_source.h"

/* What follows from a parked goroutine's return addresses. */
struct go_site {
	stack_id stack; /* 0 unless it is parked, and is the program's own */
	uint8_t reason;
	/* The first argument of this frame, counted from gopark as 0, leads to the object. */
	uint8_t object_frame; /* 0 for none */
	uint8_t object_offset;
};

struct go_process {
	struct binary *binary; /* lives as long as the process's space has it */
	uint64_t bias, code_address;
	struct go_layout layout; /* its size is 0 until it has been found */
	struct map sites;        /* by a hash of the addresses */
};

void go_process_init(struct go_process *go, const struct region *code);
void go_process_deinit(struct go_process *go);

enum go_readiness {
	GO_READY,
	GO_STARTING,
	GO_UNREADABLE /* a note has said why, unless the process is gone */
};

enum go_readiness go_process_prepare(struct go_process *go, const struct task_round *round);
/* The function's entry in the process, or 0. */
uint64_t go_process_function(const struct go_process *go, const char *name);

bool go_is_runtimes_own(const char *function);

/* `addresses` are innermost first, each inside its call. */
struct go_site go_process_site(struct go_process *go, const struct task_round *round,
			       const uint64_t *addresses, size_t count, bool is_whole);
/* `stack` holds the bytes from the goroutine's sp up. */
struct task_wait go_process_wait(struct go_process *go, const struct task_round *round,
				 const struct goroutine *goroutine, struct bytes stack);
/* After the catalog has been replaced. */
void go_process_forget_stacks(struct go_process *go);

static inline uint64_t go_site_object(struct go_site site, uint64_t argument)
{
	return site.object_frame && argument >> 12 && !(argument >> 48)
		       ? argument - site.object_offset
		       : 0;
}

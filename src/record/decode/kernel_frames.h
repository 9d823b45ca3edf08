/* What a kernel stack says, going by the names of its functions. Stacks are innermost first. */
#pragma once

#include <stddef.h>

#include "store/record.h"

enum kernel_role {
	ROLE_NONE,
	ROLE_OUR_PROGRAM,
	ROLE_HOOK, /* between a tracepoint and a BPF program */
	ROLE_SCHEDULER,
	ROLE_TIMER,
	ROLE_SOFTIRQ,
	ROLE_IRQ,
	ROLE_TASK, /* proves that the code runs on behalf of the current task */
	ROLE_NETWORK,
	ROLE_LOOPBACK, /* receives what was sent on this machine */
	ROLE_SEND,
	ROLE_BLOCK,
};

struct kernel_trait {
	uint8_t role;   /* enum kernel_role */
	uint8_t reason; /* enum reason, for a thread that is blocked beneath the function */
	bool decisive;  /* the reason holds whatever the system call is */
};

struct kernel_trait kernel_trait_of(const char *function);

/* How many of the innermost frames are the profiler's own. */
size_t kernel_frames_own(const struct kernel_trait *frames, size_t count, bool from_hook);

/* Only reason and decisive are set. */
struct kernel_trait kernel_frames_reason(const struct kernel_trait *frames, size_t count);

struct wake_context {
	enum waker_kind kind;
	const char *source; /* or NULL */
	size_t frame_count; /* those beyond belong to whatever an interrupt landed on */
};

struct wake_context kernel_frames_waker(const struct kernel_trait *frames, size_t count);

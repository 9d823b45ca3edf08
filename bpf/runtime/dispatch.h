/* How a hook reaches the walkers. They are programs of their own, which are loaded once a process
 * of their runtime is met, since the verifier's time grows with all the code that a hook holds. */
#pragma once

#include "runtime/managed.h"

/* By enum raw_walker. The kernel wants all programs in one array to be for the same hook. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 2 * RAW_UNWINDER);
	__type(key, __u32);
	__type(value, __u32);
} wait_walkers SEC(".maps"), wake_walkers SEC(".maps"), sample_walkers SEC(".maps");

/* A tail call replaces only this function, so the walker returns to the hook. The kernel allows
 * that in a function that returns int, while the hook has less than 256 bytes of stack. */
static __noinline int tail_call_walker(void *ctx, struct scratch *scratch, void *walkers,
				       __u32 offset)
{
	const struct raw_runtime *runtime = runtime_of(&scratch->event.header.task);

	if (runtime)
		bpf_tail_call(ctx, walkers, runtime->walker + offset);
	return 0;
}

static __always_inline bool has_walkers(void)
{
	return options.can_call_walkers && control.has_runtimes;
}

static __always_inline void *walkers_in(enum raw_context context)
{
	return context == RAW_IN_SWITCH ? (void *)&wait_walkers
	       : context == RAW_IN_WAKE ? (void *)&wake_walkers
					: (void *)&sample_walkers;
}

/* Does nothing unless the task's runtime has frames that need an unwinder of its own. */
static __always_inline void unwind_by_runtime(void *ctx, struct scratch *scratch,
					      enum raw_context context)
{
	if (has_walkers())
		tail_call_walker(ctx, scratch, walkers_in(context), RAW_UNWINDER);
}

/* Of the current task, after its user stack is in place. */
static __always_inline void take_managed_frames(void *ctx, struct scratch *scratch,
						struct thread *thread, enum raw_context context)
{
	if (!has_walkers())
		return;
	scratch->managed.thread_word = thread->walker_word;
	tail_call_walker(ctx, scratch, walkers_in(context), 0);
	thread->walker_word = scratch->managed.thread_word;
}

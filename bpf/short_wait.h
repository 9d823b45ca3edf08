/* Which of the waits under the threshold get a stack.
 *
 * Jittered marks lie along a thread's short waits, a period apart on average, so a wait is picked
 * in proportion to its length. The way to the next mark is kept in periods, not in time: a mark
 * that was laid at one rate would have the wrong weight at another. */
#pragma once

#include "maps.h"

static __always_inline __s64 part_of_a_period(void)
{
	return (__u64)bpf_get_prandom_u32() * (RAW_WHOLE_PERIOD >> 32);
}

/* Returns the time that the wait stands for, or 0. */
static __always_inline __u64 short_wait_weight_ns(struct thread *thread, __u64 duration_ns)
{
	__u64 period_ns = control.short_wait_period_ns, weight_ns = 0;

	if (duration_ns >= period_ns)
		return duration_ns;
	thread->until_sample -= duration_ns * control.short_wait_rate;
	for (int mark = 0; mark < 2 && thread->until_sample < 0; mark++) {
		thread->until_sample += RAW_WHOLE_PERIOD / 2 + part_of_a_period();
		weight_ns += period_ns;
	}
	return weight_ns;
}

/* At the wake-up: whether the blocked part alone has reached a mark, so that the waker is wanted.
 */
static __always_inline bool short_wait_is_picked(const struct thread *thread, __u64 blocked_ns)
{
	return blocked_ns >= control.short_wait_period_ns ||
	       thread->until_sample < (__s64)(blocked_ns * control.short_wait_rate);
}

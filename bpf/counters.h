/* A CPU's counters count every task. Subtracting their values when a thread arrives, and adding
 * them when it leaves, gives the thread's own. */
#pragma once

#include "maps.h"

/* Leaves the group's times as the whole CPU's, which have nearly the same ratio as a thread's. */
static __always_inline __u64 counter_alone(__u32 index)
{
	__s64 value = bpf_perf_event_read(&counters, index);

	return value < 0 ? 0 : value;
}

static __noinline void add_counters(struct thread *thread, __s64 sign)
{
	__u32 first = bpf_get_smp_processor_id() * RAW_COUNTERS_MAX;
	struct bpf_perf_event_value value = { 0 };

	for (__u32 i = 0; i < RAW_COUNTERS_MAX && i < options.counter_count; i++) {
		if (options.reads_counter_times)
			bpf_perf_event_read_value(&counters, first + i, &value, sizeof(value));
		else
			value.counter = counter_alone(first + i);
		thread->counter_offsets[2 + i] += sign * value.counter;
	}
	thread->counter_offsets[0] += sign * value.enabled;
	thread->counter_offsets[1] += sign * value.running;
}

static __always_inline void counters_arrive(struct thread *thread)
{
	if (options.counter_count && !thread->counters_follow) {
		add_counters(thread, -1);
		thread->counters_follow = true;
	}
}

static __always_inline void counters_leave(struct thread *thread)
{
	if (options.counter_count && thread->counters_follow) {
		thread->counters_follow = false;
		add_counters(thread, 1);
	}
}

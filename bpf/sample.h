/* On-CPU samples. The events count whole CPUs, which costs a switch nothing; this keeps the
 * target's. */
#pragma once

#include "burst.h"
#include "counters.h"
#include "emit.h"
#include "requests/event_loop.h"
#include "timing.h"

static __always_inline bool on_sample(struct bpf_perf_event_data *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = adopted_thread(task);
	struct scratch *scratch = scratch_of(RAW_IN_SAMPLE);

	if (!thread || !scratch || !control.emitting || thread->account.state == RAW_AWAY ||
	    (account_is_waiting(&thread->account) && !is_counted(thread)))
		return false;

	__u32 stride = control.sample_stride;

	if (stride > 1 && bpf_get_prandom_u32() % stride)
		return false;

	struct raw_event *event = &scratch->event;
	/* Read apart, since the verifier forbids a load that may be from the context or a map. */
	__u64 period = ctx->sample_period;

	barrier_var(period);
	period = control.clock_period_ns ?: period;
	fill_header(&event->header, task, thread, bpf_ktime_get_ns(), RAW_SAMPLE);
	event_begin(scratch, RAW_IN_SAMPLE);
	loop_is_sampled(thread, task, event->header.time_ns);
	event->sample.period = period * stride;
	event->sample.burst_part = burst_part_at(&thread->account, event->header.time_ns);
	if (options.counter_count) {
		counters_arrive(thread);
		__builtin_memcpy(event->sample.counter_offsets, thread->counter_offsets,
				 sizeof(thread->counter_offsets));
	}
	take_stacks(ctx, scratch, task, thread, RAW_IN_SAMPLE);

	bool emitted = emit(ctx, event, event_size(event));

	if (!emitted)
		thread->account.lost_weight[RAW_ON_CPU] += event->sample.period;
	count_sampling(RAW_IN_SAMPLE, event->header.time_ns);
	return emitted;
}

SEC("perf_event")
int offcpu_sample(struct bpf_perf_event_data *ctx)
{
	bool emitted = false;

	if (may_be_recorded(bpf_get_current_task_btf()))
		TIMED(RAW_PROGRAM_SAMPLE, emitted = on_sample(ctx));
	/* Lets the kernel's own sample through, right after ours, with the group's values. */
	return emitted && options.counter_count;
}

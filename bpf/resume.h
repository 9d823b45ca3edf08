/* Runs in the task that a switch has just resumed, where its user stack can be read. */
#pragma once

#include "switch.h"

/* Not static, so that the verifier goes through the loop once. */
__noinline __u64 digest_stacks(void)
{
	struct scratch *scratch = scratch_of(RAW_IN_SWITCH);

	if (!scratch || scratch->event.user_stack != RAW_USER_FRAMES)
		return 0;

	__u64 digest = mix(scratch->unwinding.digest, scratch->unwinding.address);
	__u64 count = at_most(scratch->event.kernel_words, RAW_KERNEL_FRAMES_MAX);

	for (__u64 i = 0; i < count; i++)
		digest = mix(digest, scratch->payload[i]);
	return digest | 1;
}

static __always_inline void count_lost_weight(struct raw_account *account,
					      const struct raw_wait *wait)
{
	__u64 duration_ns = wait->blocked_ns + wait->runnable_ns, blocked_ns = wait->blocked_ns;

	if (wait->weight_ns != duration_ns)
		blocked_ns = blocked_ns * wait->weight_ns / duration_ns;
	account->lost_weight[RAW_BLOCKED] += blocked_ns;
	account->lost_weight[RAW_RUNNABLE] += wait->weight_ns - blocked_ns;
}

static __always_inline void emit_wait(void *ctx, struct task_struct *task, struct thread *thread)
{
	struct scratch *scratch = scratch_of(RAW_IN_SWITCH);

	if (!scratch)
		return;

	struct raw_event *event = &scratch->event;

	scratch->sampling_from_ns = event->header.kind == RAW_SHORT_WAIT ? bpf_ktime_get_ns() : 0;
	fill_header(&event->header, task, thread, thread->account.since_ns, event->header.kind);
	event_begin(scratch, RAW_IN_SWITCH);
	event->wait.runtime_lock = (struct raw_runtime_lock){ 0 };
	take_stacks(ctx, scratch, task, thread, RAW_IN_SWITCH);
	event->digest = digest_stacks();

	__u64 sending = mix(event->digest, control.cut_ns);

	if (event->digest && sending == thread->last_sent) {
		event->user_stack = RAW_USER_AS_BEFORE;
		event->kernel_words = event->user_words = event->managed_count = 0;
	}
	if (event->wait.blocked_ns && event->user_stack != RAW_USER_NONE &&
	    event->user_stack != RAW_USER_32_BIT) {
		take_object(scratch, task, true, event->wait.flags);
		if (follows_refusal(thread, event->wait.blocked_ns))
			take_refused_file(scratch, &thread->refusal);
	}
	if (!emit(ctx, event, event_size(event)))
		count_lost_weight(&thread->account, &event->wait);
	else if (event->digest)
		thread->last_sent = sending;
	count_sampling(RAW_IN_SWITCH, scratch->sampling_from_ns);
}

/* The kernel can skip a program. Without this, a wait whose end was skipped would be lost. */
static __always_inline void make_up_for_switch(struct raw_cpu *cpu, struct task_struct *task)
{
	struct thread *thread = if_hooked(adopted_thread(task));

	cpu->arrived = (__u64)task;
	cpu->resume_work = cpu->emitting_ns = 0;
	if (thread && thread->account.state != RAW_ON_CPU && thread->account.state != RAW_UNSEEN)
		arrive(cpu, task, thread, bpf_ktime_get_ns(), NULL);
}

static __always_inline void on_resume(void *ctx, struct raw_cpu *cpu, struct task_struct *task)
{
	if (cpu->arrived != (__u64)task)
		make_up_for_switch(cpu, task);

	__u32 work = cpu->resume_work;

	if (!work)
		return;
	cpu->resume_work = 0;

	struct thread *thread = thread_of(task);

	if (!thread)
		count_loss(RAW_LOST_STORAGE);
	else if (work & RESUME_EMIT_WAIT)
		emit_wait(ctx, task, thread);
	cpu->emitting_ns = 0;
	if (thread && is_scoped() && work & RESUME_LEAVE) {
		counters_leave(thread);
		emit_exit(ctx, task, thread, false);
	}
}

static __always_inline int resume(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (may_be_recorded(task))
		TIMED(RAW_PROGRAM_RESUME, on_resume(ctx, cpu, task));
	return 0;
}

SEC("tp_btf/sched_exit_tp")
int offcpu_resume(void *ctx)
{
	return resume(ctx);
}

/* On finish_task_switch, for kernels without that tracepoint. */
SEC("kprobe")
int offcpu_resumed(void *ctx)
{
	return resume(ctx);
}

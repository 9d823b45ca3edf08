/* The context switch, where all time is accounted. A blocked thread's stack does not change, so
 * it is taken after the wait, in the resumed task, once the wait is known to be worth it. */
#pragma once

#include "burst.h"
#include "counters.h"
#include "emit.h"
#include "lifecycle.h"
#include "object.h"
#include "requests/event_loop.h"
#include "short_wait.h"
#include "throttle.h"
#include "timing.h"

enum {
	RESUME_EMIT_WAIT = 1,
	RESUME_LEAVE = 2
};

/* The first switch after a checkpoint's instant saves the account as it stood then, so that all
 * threads share one instant however long the iterator takes to reach them. */
static __always_inline void respect_cut(struct thread *thread, __u64 now_ns)
{
	__u64 cut_ns = *(volatile __u64 *)&control.cut_ns;

	if (thread->account.since_ns < cut_ns && cut_ns <= now_ns) {
		thread->at_cut = thread->account;
		__sync_lock_test_and_set(&thread->cut_ns, cut_ns);
	}
}

/* Clocks of different CPUs may disagree by a few nanoseconds. */
static __always_inline __u64 not_before(__u64 now_ns, __u64 since_ns)
{
	return now_ns > since_ns ? now_ns : since_ns;
}

static __always_inline void switch_out(void *ctx, struct task_struct *task, struct thread *thread,
				       __u64 now_ns, __u32 kernel_state)
{
	struct raw_account *account = &thread->account;

	if (account->state != RAW_ON_CPU) {
		if (account->state == RAW_AWAY)
			return;
		if (account->state != RAW_UNSEEN)
			count_loss(RAW_LOST_SKIPPED);
		account->state = RAW_ON_CPU;
	}
	now_ns = not_before(now_ns, account->since_ns);
	respect_cut(thread, now_ns);
	account->totals_ns[RAW_ON_CPU] += now_ns - account->since_ns;
	burst_end(account, now_ns - account->since_ns);
	account->switches++;
	account->kernel_state = kernel_state;
	/* A pending signal keeps a task runnable, and older kernels still report its state. */
	if (kernel_state && task->__state) {
		account->state = RAW_BLOCKED;
		account->flags = account->woken_ns > account->since_ns ? RAW_WOKEN_EARLY : 0;
		if (shares_files(task))
			account->flags |= RAW_SHARED_FILES;
		loop_sleeps(thread, task, now_ns);
	} else {
		account->state = RAW_RUNNABLE;
		account->flags = is_throttled(task) ? RAW_THROTTLED : RAW_PREEMPTED;
		if (account->flags & RAW_THROTTLED)
			send_cgroup(ctx, task, thread, RAW_IN_SWITCH);
	}
	account->since_ns = now_ns;
	counters_leave(thread);
	if (kernel_state & TASK_DEAD)
		emit_exit(ctx, task, thread, true);
}

static __always_inline __u64 blocked_part_ns(const struct raw_account *account, __u64 now_ns)
{
	__u64 woken_ns = account->woken_ns;

	if (account->state != RAW_BLOCKED)
		return 0;
	if (woken_ns < account->since_ns)
		return account->flags & RAW_WOKEN_EARLY ? 0 : now_ns - account->since_ns;
	return (woken_ns < now_ns ? woken_ns : now_ns) - account->since_ns;
}

/* The bit length of the duration in units of 1024 ns, without branches. */
static __always_inline __u64 histogram_bucket(__u64 duration_ns)
{
	__u64 bits = duration_ns >> 10;

	bits |= bits >> 1, bits |= bits >> 2, bits |= bits >> 4, bits |= bits >> 8;
	bits |= bits >> 16, bits |= bits >> 32;
	bits -= bits >> 1 & 0x55555555;
	bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
	bits = ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24 & 0xff;
	return at_most(bits, RAW_HISTOGRAM_BUCKETS - 1);
}

static __always_inline void note_holder(struct raw_wait *wait, struct task_struct *holder)
{
	wait->holder_serial = wait->holder_pid = wait->holder_tid = 0;
	wait->holder_comm[0] = '\0';
	if (!holder || !holder->pid)
		return;

	struct thread *thread = adopted_thread(holder);

	if (thread)
		wait->holder_serial = thread->identity.serial;
	read_ids(holder, &wait->holder_pid, &wait->holder_tid);
	read_comm(wait->holder_comm, holder);
}

static __always_inline void switch_in(struct raw_cpu *cpu, struct thread *thread, __u64 now_ns,
				      struct task_struct *holder)
{
	struct raw_account *account = &thread->account;

	/* Its switch-out was skipped, so what it did since is not known. */
	if (account->state == RAW_ON_CPU) {
		count_loss(RAW_LOST_SKIPPED);
		account->lost_weight[RAW_ON_CPU] += now_ns - account->since_ns;
		return;
	}
	if (account->state == RAW_UNSEEN)
		account->state = RAW_RUNNABLE;
	now_ns = not_before(now_ns, account->since_ns);
	respect_cut(thread, now_ns);

	__u64 duration_ns = now_ns - account->since_ns;
	__u64 blocked_ns = blocked_part_ns(account, now_ns);

	account->totals_ns[RAW_BLOCKED] += blocked_ns;
	account->totals_ns[RAW_RUNNABLE] += duration_ns - blocked_ns;
	account->histogram[histogram_bucket(duration_ns)]++;
	account->since_ns = now_ns;
	account->state = RAW_ON_CPU;
	counters_arrive(thread);
	loop_wakes(thread, now_ns);

	bool is_long = duration_ns >= control.threshold_ns;
	__u64 weight_ns = is_long ? duration_ns : short_wait_weight_ns(thread, duration_ns);
	struct scratch *scratch;

	if (!weight_ns || !control.emitting || !(scratch = scratch_of(RAW_IN_SWITCH)))
		return;

	struct raw_wait *wait = &scratch->event.wait;

	scratch->event.header.kind = is_long ? RAW_WAIT : RAW_SHORT_WAIT;
	wait->blocked_ns = blocked_ns;
	wait->runnable_ns = duration_ns - blocked_ns;
	wait->weight_ns = weight_ns;
	__builtin_memcpy(wait->totals_ns, account->totals_ns, sizeof(wait->totals_ns));
	wait->kernel_state = account->kernel_state;
	wait->flags = account->flags;
	if (is_long)
		note_holder(wait, holder);
	cpu->resume_work = RESUME_EMIT_WAIT;
	cpu->emitting_ns = now_ns;
}

/* With -C or -G a thread comes and goes. One that goes is accounted to the end of its wait. */
static __always_inline void switch_in_scoped(struct raw_cpu *cpu, struct task_struct *task,
					     struct thread *thread, __u64 now_ns,
					     struct task_struct *holder)
{
	bool inside = in_scope(task, bpf_get_smp_processor_id());

	if (thread->account.state != RAW_AWAY) {
		switch_in(cpu, thread, now_ns, holder);
		if (!inside)
			cpu->resume_work |= RESUME_LEAVE;
	} else if (inside) {
		enter_scope(thread, task, now_ns);
	}
}

/* `holder` is NULL if it is not known. */
static __always_inline void arrive(struct raw_cpu *cpu, struct task_struct *task,
				   struct thread *thread, __u64 now_ns, struct task_struct *holder)
{
	if (is_scoped())
		switch_in_scoped(cpu, task, thread, now_ns, holder);
	else
		switch_in(cpu, thread, now_ns, holder);
}

static __always_inline void on_switch(void *ctx, struct raw_cpu *cpu, struct task_struct *prev,
				      struct task_struct *next, __u32 kernel_state)
{
	struct thread *leaving =
		may_be_recorded(prev) ? if_hooked(adopted_after_exec(ctx, prev)) : NULL;
	struct thread *arriving = may_be_recorded(next) ? if_hooked(adopted_thread(next)) : NULL;

	cpu->arrived = (__u64)next;
	if (cpu->resume_work) {
		cpu->resume_work = cpu->emitting_ns = 0;
		count_loss(RAW_LOST_SKIPPED);
	}
	if (!leaving) {
		/* Else the compiler ORs the two pointers, which older verifiers forbid. */
		barrier_var(arriving);
		if (!arriving)
			return;
	}

	__u64 now_ns = bpf_ktime_get_ns();

	if (leaving)
		switch_out(ctx, prev, leaving, now_ns, kernel_state);
	if (arriving)
		arrive(cpu, next, arriving, now_ns, prev);
	if (kernel_state & TASK_DEAD)
		forget(prev);
}

/* Where the tracepoint does not give it, a waker on another CPU may have written over it. */
static __always_inline __u32 state_at_switch(struct task_struct *task, __u32 given)
{
	if (SWITCH_HAS_PREV_STATE)
		return given;

	__u32 state = task->__state;
	const struct thread *thread = state == TASK_WAKING ? thread_of(task) : NULL;

	return thread ? thread->state_when_woken ?: state : state;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(offcpu_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
	     unsigned int prev_state)
{
	if (may_be_recorded(prev) || may_be_recorded(next))
		TIMED(RAW_PROGRAM_SWITCH,
		      on_switch(ctx, cpu, prev, next,
				preempt ? 0 : state_at_switch(prev, prev_state)));
	return 0;
}

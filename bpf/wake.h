/* The wake-up, which splits a wait into its blocked and runnable parts and names the waker. */
#pragma once

#include "switch.h"

static __always_inline void emit_wake(void *ctx, const struct thread *woken, __u64 now_ns,
				      bool is_sample)
{
	struct scratch *scratch = scratch_of(RAW_IN_WAKE);
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *waker = adopted_thread(task);

	if (!scratch)
		return;
	scratch->sampling_from_ns = is_sample ? now_ns : 0;
	if (waker && waker->account.state == RAW_AWAY)
		waker = NULL;
	fill_header(&scratch->event.header, task, waker, now_ns, RAW_WAKE);
	event_begin(scratch, RAW_IN_WAKE);
	scratch->event.wake.woken_serial = woken->identity.serial;
	scratch->event.wake.is_sample = is_sample;
	/* The recorder tells from the kernel stack whether this is an interrupt. */
	take_stacks(ctx, scratch, task, waker, RAW_IN_WAKE);
	emit(ctx, &scratch->event, event_size(&scratch->event));
	count_sampling(RAW_IN_WAKE, scratch->sampling_from_ns);
}

static __always_inline void on_waking(void *ctx, struct raw_cpu *cpu, struct task_struct *task)
{
	struct thread *thread = if_hooked(adopted_thread(task));
	bool by_timer = cpu->timer_wakes == (__u64)task;

	cpu->timer_wakes = 0;
	if (!thread)
		return;

	struct raw_account *account = &thread->account;
	__u64 now_ns = bpf_ktime_get_ns();

	account->woken_ns = now_ns;
	if (!SWITCH_HAS_PREV_STATE)
		thread->state_when_woken = task->__state;
	if (account->state == RAW_UNSEEN && !BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu)) {
		account->kernel_state = task->__state;
		account->state = RAW_BLOCKED;
	}
	if (account->state != RAW_BLOCKED || now_ns < account->since_ns)
		return;
	if (is_throttled(task)) {
		account->flags |= RAW_THROTTLED;
		send_cgroup(ctx, task, thread, RAW_IN_WAKE);
	}

	__u64 blocked_ns = now_ns - account->since_ns;

	if (by_timer)
		account->flags |= RAW_WOKEN_BY_TIMER;
	else if (control.emitting &&
		 (blocked_ns >= control.threshold_ns || short_wait_is_picked(thread, blocked_ns)))
		emit_wake(ctx, thread, now_ns, blocked_ns < control.threshold_ns);
}

SEC("tp_btf/sched_waking")
int BPF_PROG(offcpu_waking, struct task_struct *task)
{
	if (may_be_recorded(task))
		TIMED(RAW_PROGRAM_WAKING, on_waking(ctx, cpu, task));
	return 0;
}

/* A sleeper's timer says whom it will wake, which saves unwinding the interrupt's stack. */
static __always_inline void on_timer(struct raw_cpu *cpu, struct hrtimer *timer)
{
	struct hrtimer_sleeper *sleeper = (void *)timer;

	cpu->timer_wakes = 0;
	if ((__u64)timer->function != control.hrtimer_wakeup)
		return;

	struct task_struct *task = BPF_CORE_READ(sleeper, task);

	/* No wake-up follows for one that is awake. */
	if (may_be_recorded(task) && BPF_CORE_READ(task, __state))
		cpu->timer_wakes = (__u64)task;
}

SEC("tp_btf/hrtimer_expire_entry")
int BPF_PROG(offcpu_timer, struct hrtimer *timer)
{
	TIMED(RAW_PROGRAM_TIMER, on_timer(cpu, timer));
	return 0;
}

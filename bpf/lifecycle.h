/* Births and execs. Deaths are seen at the last switch. */
#pragma once

#include "emit.h"
#include "timing.h"

static __always_inline void emit_change(void *ctx, struct task_struct *task,
					const struct thread *thread, __u64 time_ns, __u16 kind,
					__u64 unreturned)
{
	struct raw_birth birth = { .unreturned = unreturned };
	__u32 pid = 0, tid = 0;

	fill_header(&birth.header, task, thread, time_ns, kind);
	read_ids(bpf_get_current_task_btf(), &pid, &tid);
	birth.parent_pid = pid;
	emit(ctx, &birth, sizeof(birth));
}

static __noinline void on_exec(void *ctx, struct task_struct *task)
{
	struct thread *thread = adopted_thread(task);
	bool inside = in_scope(task, bpf_get_smp_processor_id());
	__u64 now_ns = bpf_ktime_get_ns(), unreturned = thread ? open_call_bit(thread) : 0;
	__u32 pid = 0, tid = 0;

	read_ids(task, &pid, &tid);
	if (thread)
		identify(thread, task);
	else if (options.everything ? is_eligible(task) : pid && pid == control.launched_pid)
		thread = adopt(task, now_ns, inside ? RAW_ON_CPU : RAW_AWAY);
	/* The file's address may be that of a family that has ended, whose rules remain. */
	if (thread && !options.some_cpus)
		thread->identity.family = mix(thread->identity.space, 2);
	if (thread && is_scoped() && inside && thread->account.state == RAW_AWAY)
		enter_scope(thread, task, now_ns);
	if (thread && thread->account.state != RAW_AWAY)
		emit_change(ctx, task, thread, now_ns, RAW_EXEC, unreturned);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(offcpu_exec, struct task_struct *task)
{
	TIMED(RAW_PROGRAM_LIFECYCLE, on_exec(ctx, task));
	return 0;
}

/* adopted_thread() of the current task. From Linux 7.0 the exec hook can be preempted, and the
 * kernel then skips it for other tasks on that CPU; this makes up for that. */
static __always_inline struct thread *adopted_after_exec(void *ctx, struct task_struct *task)
{
	struct thread *thread = thread_of(task);

	if (!thread)
		return NULL;
	if (thread->mm != (__u64)task->mm && task->mm &&
	    !(task->flags & (PF_KTHREAD | PF_FORKNOEXEC)) &&
	    !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		on_exec(ctx, task);
	return thread->account.since_ns ? thread : NULL;
}

static __always_inline void on_birth(void *ctx, struct task_struct *task)
{
	struct thread *parent = adopted_after_exec(ctx, bpf_get_current_task_btf());
	const struct thread *earlier = thread_of(task);

	/* Left by a task at the same address, which died while the iterator was adopting it. */
	if (earlier && earlier->identity.entered_ns < task->start_time)
		forget(task);
	if (options.everything ? !is_eligible(task)
			       : !parent || !(options.inherit || task->pid != task->tgid))
		return;

	bool inside = in_scope(task, task_cpu(task));

	__u64 now_ns = bpf_ktime_get_ns();
	struct thread *thread = adopt(task, now_ns, inside ? RAW_RUNNABLE : RAW_AWAY);

	if (!thread || !inside)
		return;
	if (parent && parent->account.state != RAW_AWAY && !options.some_cpus)
		thread->identity.family = parent->identity.family;
	else
		leave_family(&thread->identity);
	thread->identity.parent_serial = parent ? parent->identity.serial : 0;
	emit_change(ctx, task, thread, now_ns, RAW_BIRTH, 0);
}

/* It runs in the parent with interrupts off, so unlike task_newtask it is never skipped. */
SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(offcpu_birth, struct task_struct *task)
{
	TIMED(RAW_PROGRAM_LIFECYCLE, on_birth(ctx, task));
	return 0;
}

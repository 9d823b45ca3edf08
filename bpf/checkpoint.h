/* The task iterator: finds the target's threads, and reports each as it was at the cut. */
#pragma once

#include "emit.h"
#include "object.h"
#include "requests/event_loop.h"

static __always_inline bool is_listed(__u32 id, __u32 kind)
{
	__u32 *kinds = bpf_map_lookup_elem(&targets, &id);

	return kinds && *kinds & kind;
}

static __always_inline void adopt_if_wanted(struct task_struct *task)
{
	bool inside = in_scope(task, task_cpu(task));
	__u32 pid = 0, tid = 0;

	read_ids(task, &pid, &tid);
	if (task->exit_state || (options.sample_only && task->flags & PF_EXITING))
		return;
	if (options.everything
		    ? is_eligible(task)
		    : is_listed(pid, RAW_TARGET_PROCESS) || is_listed(tid, RAW_TARGET_THREAD))
		adopt(task, bpf_ktime_get_ns(), inside ? RAW_UNSEEN : RAW_AWAY);
	else if (pid && pid == control.launched_pid && !thread_of(task))
		add_thread(task); /* for adopted_after_exec() */
}

/* Only the hooks write an account, so there is no race with them; this completes a copy. */
static __always_inline void settle(struct raw_account *copy, struct task_struct *task)
{
	if (copy->state == RAW_UNSEEN) {
		copy->kernel_state = task->__state;
		if (BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
			copy->state = RAW_ON_CPU;
		else
			copy->state = wants_a_cpu(task) ? RAW_RUNNABLE : RAW_BLOCKED;
	} else if (copy->state == RAW_BLOCKED && copy->flags & RAW_WOKEN_EARLY && !task->__state &&
		   copy->woken_ns < copy->since_ns) {
		copy->woken_ns = copy->since_ns;
	}
}

/* RAW_SUBJECT_NONE unless the thread is in a call that can wait for a file lock. */
static __always_inline __u32 locking_call(struct task_struct *task, struct raw_syscall *call)
{
	if (task->flags & PF_KTHREAD)
		return RAW_SUBJECT_NONE;
	read_syscall(call, user_registers(task));

	__u32 subject = options.subjects[at_most(call->number, RAW_SYSCALLS - 1)];

	return subject == RAW_SUBJECT_FLOCK || subject == RAW_SUBJECT_FCNTL ? subject
									    : RAW_SUBJECT_NONE;
}

/* After take_object(). A lock can change hands while a thread waits, so each checkpoint asks. */
static __always_inline void describe_file_lock(struct scratch *scratch, struct task_struct *task,
					       const struct thread *thread)
{
	struct raw_syscall *call = &scratch->event.syscall;
	__u32 subject = locking_call(task, call);

	if (subject && scratch->event.object_words) {
		struct file *file = file_in_use(task, call->arguments[0], thread->account.flags);

		find_lock_holder(BPF_CORE_READ(file, f_inode), subject == RAW_SUBJECT_FLOCK, NULL,
				 task->tgid, &object_payload(scratch)->lock_holder);
	} else if (follows_refusal(thread, 0)) {
		take_refused_file(scratch, &thread->refusal);
	}
}

static __always_inline void describe_open_wait(struct scratch *scratch, struct task_struct *task,
					       const struct thread *thread)
{
	set_kernel_bytes(&scratch->event,
			 bpf_get_task_stack(task, scratch->payload, 8 * RAW_KERNEL_FRAMES_MAX, 0));
	if (has_user_stack(&scratch->event, task, thread)) {
		describe_user_stack(scratch, task);
		take_object(scratch, task, false, thread->account.flags);
		describe_file_lock(scratch, task, thread);
		scratch->event.status.arguments = arguments_of(task);
	}
	scratch->event.status.described = true;
}

/* No probe fires when longjmp or an exception leaves a call. The stack pointer may show that it
 * has, and on x86-64 the recorder can look at the return address too. */
static __always_inline void describe_open_call(struct raw_event *event, struct task_struct *task,
					       const struct thread *thread)
{
	if (!options.has_spans || user_registers(task)->sp > thread->open_call.sp)
		return;
	event->status.open_call = thread->open_call;
	event->status.trampoline = trampoline_of(task);
}

static __always_inline void status_begin(struct scratch *scratch, struct task_struct *task,
					 const struct thread *thread, __u64 time_ns)
{
	struct raw_event *event = &scratch->event;

	fill_header(&event->header, task, thread, time_ns, RAW_STATUS);
	event->header.cpu = task_cpu(task);
	event_begin(scratch, RAW_IN_ITERATOR);
	__builtin_memset(&event->status, 0, sizeof(event->status));
}

/* With --sample-only, the passes see to the waits under the threshold. */
static __always_inline bool is_left_to_passes(const struct thread *thread)
{
	return is_counted(thread) &&
	       thread->account.since_ns + control.threshold_ns > control.cut_ns;
}

static __always_inline void write_status(struct seq_file *out, struct task_struct *task,
					 struct thread *thread)
{
	struct scratch *scratch = scratch_of(RAW_IN_ITERATOR);

	if (!scratch)
		return;

	struct raw_account *account = &scratch->status.account;
	struct raw_event *event = &scratch->event;

	status_begin(scratch, task, thread, control.cut_ns);
	describe_open_call(event, task, thread);

	struct raw_syscall call;

	*account = thread->account;
	settle(account, task);
	/* An atomic, for its barrier: if the thread has not switched yet, the copy is good. */
	if (__sync_val_compare_and_swap(&thread->cut_ns, 0, 0) == control.cut_ns)
		*account = thread->at_cut;
	else if (account->state != RAW_ON_CPU && !is_left_to_passes(thread) &&
		 (thread->described_ns != account->since_ns || control.describing_again ||
		  follows_refusal(thread, 0) || locking_call(task, &call)))
		describe_open_wait(scratch, task, thread);
	note_open_stall(thread, as_number(scratch, task), account, control.cut_ns);

	/* After an overflow the kernel shows the task again. */
	if (!bpf_seq_write(out, &scratch->status, sizeof(scratch->status) + event_size(event)) &&
	    event->status.described)
		thread->described_ns = account->since_ns;
}

SEC("iter/task")
int offcpu_threads(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	if (!learnt.pid_namespace) {
		learn_address_size();
		learn_namespace();
	}
	if (learnt.pid_level && task->pid == task->tgid)
		note_taker(task, 0);

	struct thread *thread = adopted_thread(task);

	if (!thread) {
		adopt_if_wanted(task);
	} else if (control.rechecking) {
		struct raw_recheck recheck = { .since_ns = thread->account.since_ns,
					       .serial = thread->identity.serial,
					       .state = thread->account.state };

		if (is_counted(thread) && has_run(thread, task))
			recheck.since_ns = 0;
		bpf_seq_write(ctx->meta->seq, &recheck, sizeof(recheck));
	} else if (thread->account.state != RAW_AWAY) {
		write_status(ctx->meta->seq, task, thread);
	}
	return 0;
}

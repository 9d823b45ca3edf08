/* --sample-only: the pass over all threads that brings their accounts up to date and samples their
 * waits, and the hooks that close the account of one that exits. */
#pragma once

#include "checkpoint.h"
#include "throttle.h"
#include "timing.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u8[RAW_SAMPLED_BYTES_MAX + RAW_TEXT_MAX]);
} sampled_bytes SEC(".maps");

/* One for each hook, since one can interrupt the other. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, struct raw_exit);
} counted_exits SEC(".maps");

/* A copy takes the lock of the memory map, and must not wait for a target that is stuck with it. */
static __always_inline bool can_copy_from(struct task_struct *task)
{
	enum {
		WRITER_OR_WAITERS = 3
	};

	return options.copies_in_iterator && bpf_core_field_exists(struct rw_semaphore, count) &&
	       !(BPF_CORE_READ(task, mm, mmap_lock.count.counter) & WRITER_OR_WAITERS);
}

/* A short wait is over before the recorder could read the stack, so that is copied here. Of a stack
 * whose end is not known, only one page is safe: the next may be that of a file that hangs. */
static __noinline void copy_waiting_stack(struct scratch *scratch, struct task_struct *task,
					  __u8 *bytes)
{
	struct raw_event *event = &scratch->event;
	const struct raw_piece *piece = &copy_of(scratch)->pieces[0];
	__u64 size = at_most(piece->size, RAW_SAMPLED_BYTES_MAX);

	if (bytes_to_top(task, piece->address) > raw_stack_limit(options.stack_bytes))
		size = RAW_PAGE - piece->address % RAW_PAGE;
	if (can_copy_from(task) &&
	    !bpf_copy_from_user_task(bytes, size, (void *)piece->address, task, 0))
		event->status.stack_size = size;
}

static __noinline void copy_title(struct raw_event *event, struct task_struct *task, __u8 *bytes)
{
	struct raw_arguments arguments = event->status.arguments;

	if (task->pid == task->tgid && can_copy_from(task) &&
	    !bpf_copy_from_user_task(bytes, at_most(arguments.reach, RAW_TEXT_MAX),
				     (void *)arguments.address, task, 0))
		event->status.title_size = arguments.reach;
}

/* Keeps as much as was read before the thread ran again. */
static __always_inline void sample_wait(struct scratch *scratch, struct task_struct *task,
					struct thread *thread, __u8 *bytes)
{
	struct raw_event *event = &scratch->event;

	describe_open_wait(scratch, task, thread);
	if (has_run(thread, task)) {
		event->status.described = false;
		return;
	}
	if (event->user_stack != RAW_USER_REGISTERS)
		return;
	copy_waiting_stack(scratch, task, bytes);
	if (has_run(thread, task))
		event->status.stack_size = 0;
	else
		copy_title(event, task, bytes + RAW_SAMPLED_BYTES_MAX);
}

/* The recorder reads so little at a time that there is always room. */
static __noinline void write_sighting(struct seq_file *out, struct task_struct *task,
				      struct thread *thread, __u32 news)
{
	struct scratch *scratch = scratch_of(RAW_IN_ITERATOR);
	__u32 zero = 0;
	__u8 *bytes = bpf_map_lookup_elem(&sampled_bytes, &zero);

	if (!scratch || !bytes)
		return;

	struct raw_event *event = &scratch->event;

	status_begin(scratch, task, thread, thread->counted.seen_ns);
	scratch->status.account = thread->account;
	event->status.news = news;
	event->status.wait_end = thread->counted.wait_end;
	if (news & RAW_WAIT_BEGAN)
		sample_wait(scratch, task, thread, bytes);
	bpf_seq_write(out, &scratch->status, sizeof(scratch->status) + event_size(event));
	bpf_seq_write(out, bytes,
		      at_most(raw_whole_words(event->status.stack_size), RAW_SAMPLED_BYTES_MAX));
	bpf_seq_write(out, bytes + RAW_SAMPLED_BYTES_MAX,
		      at_most(raw_whole_words(event->status.title_size), RAW_TEXT_MAX));
}

/* The hooks go on from the account, whose open wait so keeps its start and gets its waker. */
static __always_inline void hand_to_hooks(struct thread *thread, struct task_struct *task)
{
	struct raw_account *account = &thread->account;
	__u64 since_ns = account->since_ns;

	if (account->state == RAW_ON_CPU)
		account->state = RAW_UNSEEN;
	__sync_lock_test_and_set(&thread->counted.is_on, false);
	/* The hooks have missed the end of that wait. The next pass tries again. */
	if (account_is_waiting(account) && has_run(thread, task) &&
	    *(volatile __u64 *)&account->since_ns == since_ns)
		thread->counted.is_on = true;
}

static __noinline void take_from_hooks(struct thread *thread, struct task_struct *task)
{
	struct raw_account *account = &thread->account;

	__sync_lock_test_and_set(&thread->counted.is_on, true);

	__u64 now_ns = clamped(bpf_ktime_get_ns(), account->since_ns, -1);

	begin_counting(thread, task, now_ns);
	thread->loop = (struct event_loop){ 0 };
	if (account->state == RAW_AWAY || (account_is_waiting(account) && !has_cpu(task)))
		return;
	if (passes_cut(account, now_ns)) {
		thread->at_cut = *account;
		settle(&thread->at_cut, task);
		thread->cut_ns = control.cut_ns;
	}
	account->totals_ns[account_is_waiting(account) ? at_most(account->state, RAW_BLOCKED)
						       : RAW_ON_CPU] += now_ns - account->since_ns;
	account->since_ns = now_ns;
	account->state = RAW_ON_CPU;
}

/* Returns enum raw_news bits. */
static __always_inline __u32 visit(struct thread *thread, struct task_struct *task)
{
	struct raw_account *account = &thread->account;
	struct counted *counted = &thread->counted;
	__u64 now_ns = bpf_ktime_get_ns();
	__u32 news = 0;

	if (count_thread(thread, task, now_ns)) {
		news = counted->is_sampled ? RAW_WAIT_ENDED : 0;
		counted->is_sampled = counted->was_offered = false;
		/* Not past the cut, where the account as it stood then is still wanted. */
		if (now_ns < control.cut_ns && !in_scope(task, 0))
			return news | RAW_LEFT_TARGET;
		/* The kernel can skip the exec hook. */
		if (task->mm && thread->mm != (__u64)task->mm && !(task->flags & PF_KTHREAD) &&
		    !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
			identify(thread, task);
	}
	if (account_is_waiting(account) && runnable_from_ns(account) && is_throttled(task))
		account->flags = RAW_THROTTLED;
	if (control.hooks_are_on) {
		hand_to_hooks(thread, task);
	} else if (account_is_waiting(account) && !counted->was_offered) {
		counted->was_offered = true;
		counted->is_sampled = bpf_get_prandom_u32() % (control.wait_stride ?: 1) == 0;
		news |= counted->is_sampled ? RAW_WAIT_BEGAN : 0;
	}
	return news;
}

SEC("iter/task")
int offcpu_pass(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	if (!ctx->meta->seq_num)
		learn_scheduler_clock();

	struct thread *thread = may_be_recorded(task) ? adopted_thread(task) : NULL;

	if (!thread || task->flags & PF_EXITING || (control.hooks_are_on && !is_counted(thread)))
		return 0;
	if (!is_counted(thread))
		take_from_hooks(thread, task);
	if (thread->account.state == RAW_AWAY) {
		if (control.hooks_are_on) {
			thread->counted.is_on = false;
			return 0;
		}
		if (!in_scope(task, 0))
			return 0;
		enter_scope(thread, task, bpf_ktime_get_ns());
	}

	__u32 news = visit(thread, task);

	if (news)
		write_sighting(ctx->meta->seq, task, thread, news);
	if (news & RAW_LEFT_TARGET)
		thread->account.state = RAW_AWAY;
	return 0;
}

static __noinline void on_counted_exit(void *ctx, struct task_struct *task, __u32 hook)
{
	struct thread *thread = adopted_thread(task);
	struct raw_exit *exit = bpf_map_lookup_elem(&counted_exits, &hook);

	if (!thread || !exit)
		return;
	if (thread->account.state != RAW_AWAY) {
		if (!is_counted(thread))
			take_from_hooks(thread, task);
		count_thread(thread, task, bpf_ktime_get_ns());
		send_exit(ctx, exit, task, thread, true);
	}
	forget(task);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(offcpu_dying, struct task_struct *task)
{
	if (may_be_recorded(task))
		TIMED(RAW_PROGRAM_LIFECYCLE, on_counted_exit(ctx, task, 0));
	return 0;
}

/* From Linux 7.0 that hook can be preempted, and is then skipped for the CPU's other tasks. */
SEC("tp_btf/sched_process_free")
int BPF_PROG(offcpu_freed, struct task_struct *task)
{
	if (may_be_recorded(task))
		on_counted_exit(ctx, task, 1);
	return 0;
}

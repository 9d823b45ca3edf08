/* Putting records into the rings. */
#pragma once

#include "identity.h"
#include "kernel_stack.h"
#include "runtime/dispatch.h"
#include "title.h"

static __always_inline bool emit(void *ctx, void *record, __u64 size)
{
	long error = bpf_perf_event_output(ctx, &event_rings, BPF_F_CURRENT_CPU, record, size);

	if (error == -ENOSPC)
		count_loss(RAW_LOST_RING_FULL);
	else if (error)
		count_loss(RAW_LOST_NO_RING);
	return !error;
}

static __always_inline void event_begin(struct scratch *scratch, enum raw_context context)
{
	struct raw_event *event = &scratch->event;

	event->context = context;
	event->syscall.number = -1;
	event->digest = 0;
	event->user_stack = RAW_USER_NONE;
	event->kernel_words = event->user_words = event->managed_count = event->object_words = 0;
}

static __always_inline __u64 event_size(const struct raw_event *event)
{
	__u64 words = raw_stack_words(event) + event->object_words;

	return sizeof(*event) + 8 * at_most(words, PAYLOAD_WORDS);
}

/* Of the current task. Of one outside the target, only the title is read. */
static __always_inline void take_stacks(void *ctx, struct scratch *scratch,
					struct task_struct *task, struct thread *thread,
					enum raw_context context)
{
	send_title(ctx, scratch, task);
	if (context == RAW_IN_SAMPLE)
		unwind_kernel_stack(ctx, scratch);
	else
		take_kernel_stack(ctx, scratch, task, context == RAW_IN_WAKE);
	if (!has_user_stack(&scratch->event, task, thread))
		return;
	begin_user_stack(scratch, task);
	unwind_by_runtime(ctx, scratch, context);
	finish_user_stack(ctx, scratch, task);
	take_managed_frames(ctx, scratch, thread, context);
}

static __always_inline __u64 open_call_bit(const struct thread *thread)
{
	return thread->open_call.start_ns ? raw_function_bit(thread->open_call.function) : 0;
}

static __always_inline bool leads_survivors(struct task_struct *task)
{
	enum {
		SIGNAL_GROUP_EXIT = 4
	};

	return task->pid == task->tgid && BPF_CORE_READ(task, signal, live.counter) &&
	       !(BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT);
}

/* The thread's account is closed: it has died, or left the target's CPUs or cgroup. */
static __noinline void send_exit(void *ctx, struct raw_exit *exit, struct task_struct *task,
				 struct thread *thread, bool died)
{
	fill_header(&exit->header, task, thread, thread->account.since_ns, RAW_EXIT);
	exit->last = thread->account;
	exit->at_cut = thread->at_cut;
	exit->cut_ns = thread->cut_ns;
	exit->wait_end = thread->counted.wait_end;
	exit->died = died;
	exit->leaves_others = options.has_spans && died && leads_survivors(task);
	exit->unreturned = died ? open_call_bit(thread) : 0;
	thread->account.state = RAW_AWAY;
	if (bpf_perf_event_output(ctx, &event_rings, BPF_F_CURRENT_CPU, exit, sizeof(*exit)) &&
	    bpf_map_push_elem(&late_exits, exit, 0))
		count_loss(RAW_LOST_MAP_FULL);
}

static __always_inline void emit_exit(void *ctx, struct task_struct *task, struct thread *thread,
				      bool died)
{
	struct scratch *scratch = scratch_of(RAW_IN_SWITCH);

	if (scratch)
		send_exit(ctx, &scratch->exit, task, thread, died);
}

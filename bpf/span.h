/* --span: probes at a function's entry and return. The attachment's cookie numbers the function. */
#pragma once

#include "emit.h"
#include "timing.h"

struct open_span {
	__u64 sp;
	__u64 entered_ns; /* the thread's, which changes if it leaves the target meanwhile */
	__u64 totals_ns[3];
	__u64 function;
};

struct open_spans {
	__u64 count;
	struct open_span calls[RAW_RETURNS_MAX];
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct open_spans);
} spans SEC(".maps");

/* Returns the time. The probe can be preempted, in which case it reads again. */
static __noinline __u64 read_totals(const struct thread *thread, __u64 *totals_ns)
{
	const volatile struct raw_account *account = &thread->account;
	__u64 now_ns = 0;

	for (int attempt = 0; attempt < 3; attempt++) {
		__u64 since_ns = account->since_ns;

		now_ns = bpf_ktime_get_ns();
		totals_ns[RAW_ON_CPU] = account->totals_ns[RAW_ON_CPU] + now_ns - since_ns;
		totals_ns[RAW_RUNNABLE] = account->totals_ns[RAW_RUNNABLE];
		totals_ns[RAW_BLOCKED] = account->totals_ns[RAW_BLOCKED];
		if (account->since_ns == since_ns)
			break;
	}
	return now_ns;
}

struct abandoned {
	struct open_spans *open;
	__u64 sp;
};

static __always_inline struct open_span *innermost_span(struct open_spans *open)
{
	return &open->calls[at_most(open->count - 1, RAW_RETURNS_MAX - 1)];
}

/* Calls that longjmp has left lie below the stack pointer. */
static long drop_abandoned(__u32 index, struct abandoned *below)
{
	if (!below->open->count || innermost_span(below->open)->sp >= below->sp)
		return LOOP_STOP;
	below->open->count--;
	return LOOP_ON;
}

static __always_inline struct open_spans *open_spans_at(struct task_struct *task, __u64 sp)
{
	struct abandoned below = {
		bpf_task_storage_get(&spans, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE), sp
	};

	if (!below.open) {
		count_loss(RAW_LOST_STORAGE);
		return NULL;
	}
	bpf_loop(RAW_RETURNS_MAX, drop_abandoned, &below, 0);
	return below.open;
}

static __always_inline void on_span_entry(void *ctx, struct task_struct *task,
					  struct thread *thread)
{
	__u64 sp = user_registers(task)->sp, function = bpf_get_attach_cookie(ctx);
	struct open_spans *open = open_spans_at(task, sp);

	if (!open)
		return;
	/* The same frame again: its earlier call never returned. */
	if (open->count && innermost_span(open)->sp == sp &&
	    innermost_span(open)->function == function)
		open->count--;
	if (open->count >= RAW_RETURNS_MAX) {
		count_loss(RAW_LOST_MAP_FULL);
		return;
	}
	open->count++;

	struct open_span *call = innermost_span(open);
	__u64 now_ns = read_totals(thread, call->totals_ns);

	call->sp = sp;
	call->function = function;
	call->entered_ns = thread->identity.entered_ns;
	if (open->count == 1) {
		thread->open_span_sp = sp;
		thread->open_span_ns = now_ns;
	}
}

static __always_inline void on_span_return(void *ctx, struct task_struct *task,
					   struct thread *thread)
{
	__u64 sp = user_registers(task)->sp - SP_GAIN_AT_RETURN;
	struct open_spans *open = open_spans_at(task, sp);

	if (!open || !open->count)
		return;

	struct open_span *call = innermost_span(open);
	struct raw_span span = { 0 };

	if (call->sp != sp)
		return;
	span.function = call->function;
	span.depth = --open->count;
	if (!open->count)
		thread->open_span_ns = 0;
	if (call->entered_ns != thread->identity.entered_ns || thread->account.state == RAW_AWAY)
		return;
	fill_header(&span.header, task, thread, read_totals(thread, span.spent_ns), RAW_SPAN);
	for (int state = 0; state < 3; state++)
		span.spent_ns[state] -= call->totals_ns[state];
	emit(ctx, &span, sizeof(span));
}

SEC("uprobe")
int offcpu_enter(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = adopted_thread(task);

	if (thread)
		TIMED(RAW_PROGRAM_SPAN, on_span_entry(ctx, task, thread));
	return 0;
}

SEC("uretprobe")
int offcpu_return(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = adopted_thread(task);

	if (thread)
		TIMED(RAW_PROGRAM_SPAN, on_span_return(ctx, task, thread));
	return 0;
}

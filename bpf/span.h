/* --span: probes at a function's entry and exits. Their cookies are enum raw_probe. */
#pragma once

#include "emit.h"
#include "timing.h"

static const struct open_spans no_spans;

/* Stays empty; see use_task_stack(). */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} no_programs SEC(".maps");

/* From Linux 6.13, x86-64 gives a program one stack a CPU, which a preempted probe would share with
 * the next thread's. A program with a tail call stays on its task's stack; this one finds no
 * program, and so returns. */
static __always_inline void use_task_stack(void *ctx)
{
#if defined(__TARGET_ARCH_x86)
	bpf_tail_call(ctx, &no_programs, 0);
#endif
}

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
	__u64 sp, trampoline;
	bool same_frame_too;
};

static __always_inline struct open_span *innermost_span(struct open_spans *open)
{
	return &open->calls[at_most(open->count - 1, RAW_RETURNS_MAX - 1)];
}

/* A call that longjmp or an exception has left lies below the stack pointer, or has had its return
 * address written over. */
LOOP_STEP(drop_abandoned, __u32 index, struct abandoned *now)
{
	if (!now->open->count)
		return LOOP_STOP;

	const struct raw_call *call = &innermost_span(now->open)->call;

	if (call->sp == now->sp && !now->same_frame_too)
		return LOOP_STOP;
	if (call->sp > now->sp) {
		__u64 address = return_address_at(call->sp, call->return_address);

		if (address == call->return_address || address == now->trampoline)
			return LOOP_STOP;
	}
	now->open->dropped_sp = call->sp;
	now->open->unreturned |= raw_function_bit(call->function);
	now->open->count--;
	return LOOP_ON;
}

static __noinline void report_unreturned(void *ctx, struct task_struct *task,
					 const struct thread *thread, struct open_spans *open)
{
	struct raw_span span = { .unreturned = open->unreturned };

	open->unreturned = 0;
	if (!span.unreturned || thread->account.state == RAW_AWAY)
		return;
	fill_header(&span.header, task, thread, bpf_ktime_get_ns(), RAW_SPAN);
	emit(ctx, &span, sizeof(span));
}

static __always_inline struct open_spans *open_spans_at(struct task_struct *task, __u64 sp,
							bool same_frame_too)
{
	struct abandoned now = { .open = entry_for(&spans, task, &no_spans),
				 .sp = sp,
				 .trampoline = trampoline_of(task),
				 .same_frame_too = same_frame_too };

	if (!now.open)
		return NULL;
	bpf_loop(RAW_RETURNS_MAX, drop_abandoned, &now, 0);
	return now.open;
}

static __always_inline bool is_innermost(struct open_spans *open, __u64 sp, __u64 cookie)
{
	const struct raw_call *call = &innermost_span(open)->call;

	return open->count && call->sp == sp && call->function == (cookie & RAW_PROBE_FUNCTION);
}

static __always_inline void on_span_entry(void *ctx, struct task_struct *task,
					  struct thread *thread)
{
	struct pt_regs *regs = user_registers(task);
	__u64 cookie = bpf_get_attach_cookie(ctx), return_address = return_address_at_entry(regs);
	/* After a tail call, the frame is still that of the call before. */
	bool may_go_on = cookie & RAW_PROBE_LOOPS || return_address == trampoline_of(task);
	struct open_spans *open = open_spans_at(task, regs->sp, !may_go_on);

	note_probed(user_pc(regs), thread->identity.space);
	if (!open)
		return;
	report_unreturned(ctx, task, thread, open);
	if (is_innermost(open, regs->sp, cookie))
		return;
	if (open->count >= RAW_RETURNS_MAX) {
		count_loss(RAW_LOST_MAP_FULL);
		return;
	}
	open->count++;

	struct raw_call *call = &innermost_span(open)->call;

	if (open->dropped_sp == regs->sp)
		open->dropped_sp = 0;
	innermost_span(open)->entered_ns = thread->identity.entered_ns;
	call->start_ns = read_totals(thread, call->totals_ns);
	call->sp = regs->sp;
	call->return_address = return_address;
	call->function = cookie & RAW_PROBE_FUNCTION;
	if (open->count == 1)
		thread->open_call = *call;
}

static __always_inline void on_span_exit(void *ctx, struct task_struct *task, struct thread *thread)
{
	struct pt_regs *regs = user_registers(task);
	__u64 cookie = bpf_get_attach_cookie(ctx);
	__u64 sp = regs->sp - (cookie & RAW_PROBE_AFTER_RETURN ? SP_GAIN_AT_RETURN : 0);
	struct open_spans *open = open_spans_at(task, sp, false);
	struct raw_span span = { .function = cookie & RAW_PROBE_FUNCTION };

	if (!(cookie & RAW_PROBE_AFTER_RETURN))
		note_probed(user_pc(regs), thread->identity.space);
	if (!open)
		return;
	report_unreturned(ctx, task, thread, open);

	const struct open_span *ended = innermost_span(open);

	span.is_missed = !is_innermost(open, sp, cookie);
	if (!span.is_missed)
		span.depth = --open->count;
	if (!open->count)
		thread->open_call.start_ns = 0;
	if (span.is_missed ? open->dropped_sp != sp
			   : ended->entered_ns != thread->identity.entered_ns)
		return;
	if (thread->account.state == RAW_AWAY)
		return;
	fill_header(&span.header, task, thread, read_totals(thread, span.spent_ns), RAW_SPAN);
	for (int state = 0; state < 3; state++)
		span.spent_ns[state] -= ended->call.totals_ns[state];
	emit(ctx, &span, sizeof(span));
}

SEC("uprobe")
int offcpu_enter(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = adopted_thread(task);

	use_task_stack(ctx);
	if (thread)
		TIMED(RAW_PROGRAM_SPAN, on_span_entry(ctx, task, thread));
	return 0;
}

SEC("uprobe")
int offcpu_exit(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = adopted_thread(task);

	use_task_stack(ctx);
	if (thread)
		TIMED(RAW_PROGRAM_SPAN, on_span_exit(ctx, task, thread));
	return 0;
}

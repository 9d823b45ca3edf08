/* --goroutines: probes on the stack checks of Go's scheduler, on x86-64. There the arguments are
 * still in their registers and no frame has been built. Go code keeps frame pointers. */
#pragma once

#include "goroutine.h"
#include "goroutine_records.h"
#include "span.h"

static const struct raw_goroutine no_goroutine;

/* A thread's record while it is filled. A probe can be preempted, so one a CPU would not do. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct raw_goroutine);
} go_records SEC(".maps");

#if defined(__TARGET_ARCH_x86)

struct go_walk {
	struct raw_goroutine *record;
	__u64 fp;
};

static __always_inline void add_go_frame(struct raw_goroutine *record, __u64 return_address)
{
	record->frames[at_most(record->frame_count, RAW_GO_FRAMES_MAX - 1)] = return_address - 1;
	record->frame_count++;
}

LOOP_STEP(walk_go_frame, __u32 index, struct go_walk *walk)
{
	struct raw_goroutine *record = walk->record;
	struct {
		__u64 caller_fp, return_address, argument;
	} frame;

	if (bpf_probe_read_user(&frame, sizeof(frame), (void *)walk->fp))
		return LOOP_STOP;
	if (record->frame_count <= RAW_GO_ARGUMENTS)
		record->arguments[at_most(record->frame_count - 1, RAW_GO_ARGUMENTS - 1)] =
			frame.argument;
	add_go_frame(record, frame.return_address);
	record->is_whole = !frame.caller_fp;
	/* Further on would be another stack, of C that called Go. */
	if (frame.caller_fp <= walk->fp)
		return LOOP_STOP;
	walk->fp = frame.caller_fp;
	return LOOP_ON;
}

/* `sp` points at a return address, unless the function has built its frame and it is `fp`. */
static __always_inline void walk_go_stack(struct raw_goroutine *record, __u64 sp, __u64 fp)
{
	struct go_walk walk = { .record = record, .fp = fp };

	if (sp != fp)
		add_go_frame(record, go_field(NULL, sp, 0));
	bpf_loop(RAW_GO_FRAMES_MAX - 2, walk_go_frame, &walk, 0);
}

static __always_inline struct raw_go_task go_task_of(__u64 g, union raw_go_probe probe)
{
	return (struct raw_go_task){ .number = go_field(NULL, g, probe.number),
				     .start_pc = go_field(NULL, g, probe.start_pc) };
}

static __always_inline void fill_go_record(struct raw_goroutine *record, struct pt_regs *regs,
					   union raw_go_probe probe)
{
	record->action = probe.action;
	record->subject = go_task_of(probe.action == RAW_GO_PARK ? regs->r14 : regs->ax, probe);
	if (probe.action == RAW_GO_PARK) {
		add_go_frame(record, regs->ip + 1);
		walk_go_stack(record, regs->sp, regs->bp);
	} else if (probe.action == RAW_GO_READY) {
		/* This runs on the system stack, and the goroutine has saved its place. */
		__u64 waker = go_field(NULL, go_field(NULL, regs->r14, G_M), probe.current_g);

		if (!waker)
			return;
		record->waker = go_task_of(waker, probe);
		walk_go_stack(record, go_field(NULL, waker, G_SAVED_SP),
			      go_field(NULL, waker, probe.saved_fp));
	}
}

static __always_inline void on_go_probe(void *ctx, struct task_struct *task, struct thread *thread)
{
	enum {
		CARRY_OR_ZERO = 0x41
	};
	struct pt_regs *regs = user_registers(task);
	__u64 now_ns = bpf_ktime_get_ns();

	/* The stack must grow first, and then the function starts again. */
	if (regs->flags & CARRY_OR_ZERO || thread->account.state == RAW_AWAY || !control.emitting)
		return;

	struct raw_goroutine *record = entry_for(&go_records, task, &no_goroutine);

	if (!record)
		return;
	fill_go_record(record, regs, (union raw_go_probe){ .cookie = bpf_get_attach_cookie(ctx) });
	fill_header(&record->header, task, thread, now_ns, RAW_GOROUTINE);
	emit(ctx, record,
	     __builtin_offsetof(struct raw_goroutine, frames) +
		     8 * at_most(record->frame_count, RAW_GO_FRAMES_MAX));
	bpf_map_delete_elem(&go_records, &task);
}

#endif

SEC("uprobe")
int offcpu_goroutine(void *ctx)
{
#if defined(__TARGET_ARCH_x86)
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = adopted_thread(task);

	use_task_stack(ctx);
	if (thread)
		TIMED(RAW_PROGRAM_GOROUTINE, on_go_probe(ctx, task, thread));
#endif
	return 0;
}

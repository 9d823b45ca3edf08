/* The programs that take an event's managed frames, which the hooks reach through dispatch.h. */
#pragma once

#include "runtime/jvm.h"
#include "runtime/python.h"
#include "runtime/v8.h"

/* Each step passes a native frame or a managed one. */
LOOP_STEP(place_frame, __u32 step, struct stack_walk *walk)
{
	struct scratch *scratch = walk->scratch;
	struct managed_walk *at = &scratch->managed;
	struct raw_managed_frame *frame = managed_frame(scratch, at->placed);

	if (at->placed >= scratch->event.managed_count)
		return LOOP_STOP;
	if (frame->place >= RAW_PLACE_FIRST) {
		if (at->native + 1 < scratch->event.user_words &&
		    native_sp(scratch, at->native + 1) <= frame->place) {
			at->native++;
			return LOOP_ON;
		}
		frame->place = RAW_PLACE_FIRST + at->native;
	}
	scratch->unwinding.digest = raw_mix_managed_frame(scratch->unwinding.digest, frame);
	at->placed++;
	return LOOP_ON;
}

static __always_inline __u64 awaited_futex(const struct raw_event *event, struct task_struct *task)
{
	struct raw_syscall call;

	if (event->context != RAW_IN_SWITCH || !event->wait.blocked_ns)
		return 0;
	read_syscall(&call, user_registers(task));
	return call.number == SYS_FUTEX ? call.arguments[0] : 0;
}

/* Returns whether there is a runtime still. */
static __always_inline bool begin_walk(struct scratch *scratch)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct raw_runtime *runtime = runtime_of(&scratch->event.header.task);

	if (!runtime)
		return false;
	bpf_probe_read_kernel(&scratch->managed.runtime, sizeof(*runtime), runtime);
	scratch->managed.thread_pointer = thread_pointer(task);
	scratch->managed.futex = awaited_futex(&scratch->event, task);
	return true;
}

static __always_inline void place_frames(struct stack_walk *walk)
{
	walk->scratch->managed.placed = walk->scratch->managed.native = 0;
	if (native_count(walk->scratch))
		bpf_loop(RAW_USER_FRAMES_MAX + RAW_MANAGED_FRAMES_MAX, place_frame, walk, 0);
}

/* `describe` returns the description's size, or 0 for none. */
static __always_inline long send_description(__u32 index, struct stack_walk *walk,
					     __u64 (*describe)(__u32 context, __u32 index))
{
	struct scratch *scratch = walk->scratch;
	struct raw_description *description = &scratch->managed.description;
	const struct raw_managed_frame *frame = managed_frame(scratch, index);
	__u64 key = mix(raw_function_key(scratch->event.header.task.family, frame),
			control.description_round);
	__u32 slot = key >> (64 - DESCRIBED_BITS);
	__u64 *sent = bpf_map_lookup_elem(&described, &slot);

	if (!sent || *sent == key || !frame->code)
		return LOOP_ON;
	description->frame = *frame;
	description->size = describe(scratch->event.context, index);
	if (!description->size)
		return LOOP_ON;
	description->header = scratch->event.header;
	description->header.kind = RAW_DESCRIPTION;
	/* It is no loss if it does not fit: the recorder then reads the process itself. */
	if (!bpf_perf_event_output(walk->ctx, &event_rings, BPF_F_CURRENT_CPU, description,
				   offsetof(struct raw_description, bytes) +
					   at_most(description->size, RAW_DESCRIPTION_MAX)))
		*sent = key;
	return LOOP_ON;
}

LOOP_STEP(send_python_description, __u32 index, struct stack_walk *walk)
{
	return send_description(index, walk, python_describe);
}

LOOP_STEP(send_v8_description, __u32 index, struct stack_walk *walk)
{
	return send_description(index, walk, v8_describe);
}

static __noinline void take_python_frames(void *ctx, struct scratch *scratch)
{
	struct stack_walk walk = { .ctx = ctx, .scratch = scratch };

	if (!begin_walk(scratch))
		return;
	python_walk(scratch->event.context);
	place_frames(&walk);
	bpf_loop(scratch->event.managed_count, send_python_description, &walk, 0);
}

static __noinline void take_v8_frames(void *ctx, struct scratch *scratch)
{
	struct stack_walk walk = { .ctx = ctx, .scratch = scratch };

	if (!begin_walk(scratch))
		return;
	v8_walk(scratch->event.context);
	place_frames(&walk);
	bpf_loop(scratch->event.managed_count, send_v8_description, &walk, 0);
}

static __noinline void take_jvm_frames(void *ctx, struct scratch *scratch)
{
	struct stack_walk walk = { .ctx = ctx, .scratch = scratch };

	if (!begin_walk(scratch))
		return;
	jvm_walk(scratch->event.context);
	place_frames(&walk);
	jvm_send_safepoint(ctx, scratch, user_registers(bpf_get_current_task_btf())->sp);
}

#define WALKER_PROGRAM(name, function, section, context)                                           \
	SEC(section) int name(void *ctx)                                                           \
	{                                                                                          \
		struct scratch *scratch = scratch_of(context);                                     \
                                                                                                   \
		if (scratch)                                                                       \
			function(ctx, scratch);                                                    \
		return 0;                                                                          \
	}

/* One for each hook that takes stacks, named after it. */
#define WALKER_PROGRAMS(slot, name, function)                                                      \
	WALKER_PROGRAM(name##_resume, function, "tp_btf/sched_exit_tp", RAW_IN_SWITCH)             \
	WALKER_PROGRAM(name##_resumed, function, "kprobe", RAW_IN_SWITCH)                          \
	WALKER_PROGRAM(name##_waking, function, "tp_btf/sched_waking", RAW_IN_WAKE)                \
	WALKER_PROGRAM(name##_sample, function, "perf_event", RAW_IN_SAMPLE)

RAW_EACH_WALKER(WALKER_PROGRAMS)

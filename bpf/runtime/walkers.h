/* Takes the managed frames of an event. A runtime has a case in each of the two switches. Its
 * functions are not static, so that the verifier goes through each once. */
#pragma once

#include "runtime/jvm.h"
#include "runtime/python.h"
#include "runtime/v8.h"

static __always_inline void walk_managed_frames(__u64 walker, __u32 context)
{
	switch (walker) {
	case RAW_WALKER_JVM:
		jvm_walk(context);
		break;
	case RAW_WALKER_PYTHON:
		python_walk(context);
		break;
	case RAW_WALKER_V8:
		v8_walk(context);
		break;
	}
}

/* Returns the description's size, or 0 for none. */
static __always_inline __u64 describe_function(__u64 walker, __u32 context)
{
	switch (walker) {
	case RAW_WALKER_PYTHON:
		return python_describe(context);
	case RAW_WALKER_V8:
		return v8_describe(context);
	}
	return 0;
}

/* Each step passes a native frame or a managed one. */
static long place_frame(__u32 step, struct stack_walk *walk)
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

__noinline int find_managed_frames(__u32 context)
{
	struct scratch *scratch = scratch_of(context);
	struct stack_walk walk = { .scratch = scratch };

	if (!scratch)
		return 0;

	const struct raw_runtime *runtime = runtime_of(&scratch->event.header.task);

	if (!runtime)
		return 0;
	bpf_probe_read_kernel(&scratch->managed.runtime, sizeof(*runtime), runtime);
	walk_managed_frames(runtime->walker, context);
	scratch->managed.placed = scratch->managed.native = 0;
	if (native_count(scratch))
		bpf_loop(RAW_USER_FRAMES_MAX + RAW_MANAGED_FRAMES_MAX, place_frame, &walk, 0);
	return 1;
}

static long send_description(__u32 index, struct stack_walk *walk)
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
	description->size =
		describe_function(scratch->managed.runtime.walker, scratch->event.context);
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

static __always_inline __u64 awaited_futex(const struct raw_event *event, struct task_struct *task)
{
	struct raw_syscall call;

	if (event->context != RAW_IN_SWITCH || !event->wait.blocked_ns)
		return 0;
	read_syscall(&call, user_registers(task));
	return call.number == SYS_FUTEX ? call.arguments[0] : 0;
}

/* Of the current task, after its user stack is in place. */
static __always_inline void take_managed_frames(void *ctx, struct scratch *scratch,
						struct task_struct *task, struct thread *thread)
{
	struct stack_walk walk = { ctx, .scratch = scratch };

	if (!control.has_runtimes)
		return;
	scratch->managed.thread_word = thread->walker_word;
	scratch->managed.thread_pointer = thread_pointer(task);
	scratch->managed.futex = awaited_futex(&scratch->event, task);
	if (!find_managed_frames(scratch->event.context))
		return;
	thread->walker_word = scratch->managed.thread_word;
	if (scratch->managed.runtime.walker == RAW_WALKER_JVM)
		jvm_send_safepoint(ctx, scratch, user_registers(task)->sp);
	else
		bpf_loop(scratch->event.managed_count, send_description, &walk, 0);
}

/* CPython's walker. Its word for each thread is the address of the thread's state. */
#pragma once

#include "runtime/managed.h"

#include "runtime/python_frames.h"

_Static_assert(sizeof(struct python_walk) <= 8 * WALKER_STATE_WORDS, "it fits");

/* By context and frame, from the walk to the descriptions. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, RAW_CONTEXTS);
	__type(key, __u32);
	__type(value, __u64[RAW_MANAGED_FRAMES_MAX]);
} python_globals SEC(".maps");

static __always_inline __u64 *python_globals_of(__u32 context, __u32 index)
{
	__u64 *globals = bpf_map_lookup_elem(&python_globals, &context);

	return globals ? &globals[at_most(index, RAW_MANAGED_FRAMES_MAX - 1)] : NULL;
}

LOOP_STEP(seek_interpreter_code, __u32 index, struct stack_walk *loop)
{
	const struct python_layout *layout = managed_layout(loop->scratch);
	__u64 address = native_address(loop->scratch, index);

	return address >= layout->code_start && address < layout->code_end ? LOOP_STOP : LOOP_ON;
}

LOOP_STEP(seek_python_thread, __u32 index, struct stack_walk *loop)
{
	return python_search_step(NULL, managed_layout(loop->scratch), walker_state(loop->scratch))
		       ? LOOP_ON
		       : LOOP_STOP;
}

/* Returns whether to go on. */
__noinline int python_take_frame(__u32 context)
{
	struct scratch *scratch = scratch_of(context);

	if (!scratch)
		return false;

	struct python_walk *walk = walker_state(scratch);
	const struct raw_managed_frame *found = &walk->found;
	enum python_step step = python_step(NULL, managed_layout(scratch), walk);
	__u64 *globals =
		walk->globals ? python_globals_of(context, scratch->event.managed_count) : NULL;

	if (globals)
		*globals = walk->globals;
	if (step == PYTHON_FRAME)
		return add_managed_frame(scratch, found->code, found->position, found->check,
					 found->place);
	if (step == PYTHON_ENTRY && scratch->event.managed_count) {
		struct raw_managed_frame *last =
			managed_frame(scratch, scratch->event.managed_count - 1);

		last->place = last->place ?: found->place;
	}
	return step != PYTHON_END;
}

LOOP_STEP(take_python_frame, __u32 index, struct stack_walk *loop)
{
	return python_take_frame(loop->scratch->event.context) ? LOOP_ON : LOOP_STOP;
}

/* A library's own threads have no state, and would search the whole list each time. */
static __always_inline bool may_run_python(struct stack_walk *loop)
{
	__u32 count = native_count(loop->scratch);

	return !count || bpf_loop(count, seek_interpreter_code, loop, 0) < count;
}

__noinline int python_walk(__u32 context)
{
	struct scratch *scratch = scratch_of(context);
	struct stack_walk loop = { .scratch = scratch };

	if (!scratch)
		return 0;

	const struct python_layout *layout = managed_layout(scratch);
	struct python_walk *walk = walker_state(scratch);

	walk->thread_pointer = scratch->managed.thread_pointer;
	walk->thread = walk->frame = walk->file = 0;
	if (!python_try_thread(NULL, layout, walk, scratch->managed.thread_word) &&
	    may_run_python(&loop)) {
		python_begin_search(NULL, layout, walk);
		bpf_loop(PYTHON_SEARCH_STEPS, seek_python_thread, &loop, 0);
	}
	scratch->managed.thread_word = walk->thread;
	if (scratch->managed.futex)
		scratch->event.wait.runtime_lock =
			python_awaited_gil(NULL, layout, walk, scratch->managed.futex);
	bpf_loop(PYTHON_WALK_STEPS, take_python_frame, &loop, 0);
	return 0;
}

__noinline __u64 python_describe(__u32 context, __u32 index)
{
	struct scratch *scratch = scratch_of(context);

	if (!scratch)
		return 0;

	const struct python_layout *layout = managed_layout(scratch);
	struct python_description *description = description_bytes(scratch);
	const __u64 *globals = python_globals_of(context, index);

	description->globals = layout->frame_globals && globals ? *globals : 0;
	return python_describe_code(NULL, layout, walker_state(scratch),
				    frame_to_describe(scratch)->code, description);
}

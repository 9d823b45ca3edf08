/* V8's walker. */
#pragma once

#include "runtime/managed.h"

#include "runtime/v8_frames.h"

_Static_assert(sizeof(struct v8_walk) <= 8 * WALKER_STATE_WORDS &&
		       sizeof(struct v8_describing) <= 8 * WALKER_STATE_WORDS &&
		       sizeof(struct v8_description) <= RAW_DESCRIPTION_MAX,
	       "they fit");

__noinline __u32 v8_type_in_task(__u64 object)
{
	return v8_read_type(NULL, object);
}

static __always_inline __u32 v8_type(void *memory, __u64 object)
{
	return v8_type_in_task(object);
}

LOOP_STEP(search_v8_block, __u32 index, struct stack_walk *loop)
{
	struct scratch *scratch = loop->scratch;

	return v8_search_step(NULL, managed_layout(scratch), walker_state(scratch),
			      description_bytes(scratch))
		       ? LOOP_ON
		       : LOOP_STOP;
}

/* Here and below, `memory` is the scratch. */
static __always_inline void v8_search(void *memory, const struct v8_layout *layout,
				      struct v8_walk *walk)
{
	bpf_loop(V8_CHUNK_BYTES / V8_BLOCK_BYTES, search_v8_block,
		 &(struct stack_walk){ .scratch = memory }, 0);
}

__noinline int v8_optimised_in_task(__u32 context, __u64 pc)
{
	struct scratch *scratch = scratch_of(context);

	return scratch &&
	       v8_read_optimised_at(scratch, managed_layout(scratch), walker_state(scratch), pc);
}

static __always_inline bool v8_optimised_at(void *memory, const struct v8_layout *layout,
					    struct v8_walk *walk, __u64 pc)
{
	return v8_optimised_in_task(((struct scratch *)memory)->event.context, pc);
}

static __always_inline bool add_v8_frame(struct scratch *scratch)
{
	const struct raw_managed_frame *found = &((struct v8_walk *)walker_state(scratch))->found;

	return add_managed_frame(scratch, found->code, found->position, found->check, found->place);
}

/* Returns whether to go on. A stack that was copied has been unwound as far as there were rules,
 * which gets it out of the C library. Node.js itself has frame pointers. */
__noinline int v8_take_frame(__u32 context, __u32 index)
{
	struct scratch *scratch = scratch_of(context);

	if (!scratch)
		return false;

	const struct unwinding *unwound = &scratch->unwinding;
	struct v8_walk *walk = walker_state(scratch);

	if (!walk->is_following && index < unwound->depth) {
		walk->sp = native_sp(scratch, index);
		walk->fp =
			(index + 1 < unwound->depth ? native_sp(scratch, index + 1) : unwound->sp) -
			16;
	} else if (!walk->is_following && index == unwound->depth) {
		if (unwound->whole)
			return false;
		walk->sp = unwound->sp;
		walk->fp = unwound->fp_saved_at ? v8_word(NULL, unwound->fp_saved_at) : unwound->fp;
	}
	return walk->fp &&
	       (!v8_step(scratch, managed_layout(scratch), walk) || add_v8_frame(scratch));
}

LOOP_STEP(take_v8_frame, __u32 index, struct stack_walk *loop)
{
	return v8_take_frame(loop->scratch->event.context, index) ? LOOP_ON : LOOP_STOP;
}

__noinline int v8_walk(__u32 context)
{
	struct scratch *scratch = scratch_of(context);

	if (!scratch)
		return 0;

	struct pt_regs *regs = user_registers(bpf_get_current_task_btf());
	struct v8_walk *walk = walker_state(scratch);

	walk->leaf_pc = user_pc(regs);
	walk->leaf_sp = regs->sp;
#if defined(__TARGET_ARCH_x86)
	walk->bytecode_register = regs->r12;
	walk->offset_register = regs->r9;
#endif
	if (v8_begin(scratch, managed_layout(scratch), walk))
		add_v8_frame(scratch);
	bpf_loop(V8_WALK_STEPS, take_v8_frame, &(struct stack_walk){ .scratch = scratch }, 0);
	return 0;
}

__noinline int v8_take_piece(__u32 context)
{
	struct scratch *scratch = scratch_of(context);

	return scratch && v8_describe_step(NULL, walker_state(scratch), description_bytes(scratch));
}

LOOP_STEP(take_v8_piece, __u32 index, struct stack_walk *loop)
{
	return v8_take_piece(loop->scratch->event.context) ? LOOP_ON : LOOP_STOP;
}

__noinline __u64 v8_describe(__u32 context, __u32 index)
{
	struct scratch *scratch = scratch_of(context);

	if (!scratch)
		return 0;

	const struct v8_layout *layout = managed_layout(scratch);
	__u64 shared = frame_to_describe(scratch)->code;
	struct v8_optimised *optimised = walker_state(scratch);

	if (!v8_is_pointer(shared))
		shared = v8_load_optimised(NULL, layout, shared, optimised) ? optimised->shared : 0;
	if (!v8_describe_begin(NULL, layout, walker_state(scratch), shared))
		return 0;
	bpf_loop(V8_STRING_STEPS, take_v8_piece, &(struct stack_walk){ .scratch = scratch }, 0);
	return v8_describe_end(walker_state(scratch), description_bytes(scratch));
}

/* User stacks. They are unwound here from the rules that the recorder has taught so far; at the
 * first address without a rule, the stack is copied for the recorder to unwind and learn from. */
#pragma once

#include "stack_copy.h"

/* Not static, so that the verifier goes through it once and not at each step. */
__noinline __u64 find_rule(__u64 address, __u64 family, __u64 space)
{
	for (int attempt = 0; attempt < 2; attempt++) {
		__u64 key = address ^ (attempt ? space : family);
		__u32 index = raw_rule_bucket_of(key);
		struct raw_rule_bucket *bucket = bpf_map_lookup_elem(&rules, &index);

		for (int way = 0; bucket && way < RAW_RULE_WAYS; way++) {
			__u64 rule = *(volatile __u64 *)&bucket->ways[way].rule;

			if (bucket->ways[way].check == raw_rule_check(key, rule))
				return rule;
		}
	}
	return 0;
}

enum {
	UNWIND_ROUNDS = 2 * RAW_USER_FRAMES_MAX
};

enum step {
	STEP_TAKEN,
	STEP_LAST,
	STEP_NEEDS_WINDOW,
	STEP_IN_GENERATED_CODE
};

/* Code that a runtime's own unwinder steps out of. */
struct code_range {
	__u64 start, size;
};

/* Moves nothing unless the step is taken, so that it can be tried again with another window. */
static __always_inline enum step step_out(struct scratch *scratch, struct code_range generated)
{
	const struct raw_identity *task = &scratch->event.header.task;
	struct unwinding *at = &scratch->unwinding;

	if (at->address - generated.start < generated.size)
		return STEP_IN_GENERATED_CODE;
	/* A recursion, or a step that is tried again. */
	if (at->address != at->ruled_address) {
		at->ruled_address = at->address;
		at->rule.bits = find_rule(at->address, task->family, task->space);
	}

	union raw_rule rule = at->rule;
	__u32 kind = rule.cfa_offset_and_kind & 3;

	if (kind == RAW_RULE_NONE || at->depth >= RAW_USER_FRAMES_MAX)
		return STEP_LAST;

	__u64 depth = at_most(at->depth, RAW_USER_FRAMES_MAX - 1);

	user_payload(scratch)[depth] = at->address;
	scratch->low_sps[depth] = at->sp;
	if (kind == RAW_RULE_OUTERMOST) {
		at->whole = true;
		return STEP_LAST;
	}
	if (kind == RAW_RULE_FROM_FP && at->fp_saved_at) {
		at->wanted = at->fp_saved_at;
		if (!read_window(scratch, at->wanted, &at->fp))
			return STEP_NEEDS_WINDOW;
		at->fp_saved_at = 0;
	}

	__u64 cfa = (kind == RAW_RULE_FROM_FP ? at->fp : at->sp) + (rule.cfa_offset_and_kind >> 2);

	if (rule.return_offset ? cfa <= at->sp : at->depth)
		return STEP_LAST;
	at->wanted = cfa + rule.return_offset;
	if (rule.return_offset && !read_window(scratch, at->wanted, &at->link))
		return STEP_NEEDS_WINDOW;
	/* musl's _start clears the link register and jumps, so it has no frame. */
	if (!SP_GAIN_AT_RETURN && rule.return_offset && !code_address(at->link)) {
		at->whole = true;
		return STEP_LAST;
	}
	if (rule.fp_offset)
		at->fp_saved_at = cfa + rule.fp_offset;
	at->sp = cfa;
	at->digest = mix(at->digest, at->address);
	at->address = code_address(at->link) - 1;
	at->depth++;
	return STEP_TAKEN;
}

/* A few steps. With STEP_TAKEN there are more to take. */
static __always_inline enum step unwind_some(struct scratch *scratch, struct code_range generated)
{
	/* More would save few calls, and take the verifier longer at each start. */
	enum {
		STEPS_A_CALL = 4
	};
	enum step step;

	/* For one loop that it cannot count, Linux 7.3 verifies the whole program a second time. */
#pragma clang loop unroll(full)
	for (int i = 0; i < STEPS_A_CALL; i++) {
		step = step_out(scratch, generated);
		if (step != STEP_TAKEN)
			break;
	}
	if (step != STEP_NEEDS_WINDOW)
		return step;
	if (scratch->unwinding.wanted % 8)
		return STEP_LAST;
	return load_window(scratch, scratch->unwinding.wanted) ? STEP_TAKEN : STEP_LAST;
}

LOOP_STEP(unwind_frames, __u32 round, struct stack_walk *walk)
{
	return unwind_some(walk->scratch, (struct code_range){ 0 }) == STEP_TAKEN ? LOOP_ON
										  : LOOP_STOP;
}

/* Says in the event why not, if there is no user stack to take. */
static __always_inline bool has_user_stack(struct raw_event *event, struct task_struct *task,
					   const struct thread *thread)
{
	event->user_stack = RAW_USER_NONE;
	event->user_words = 0;
	if (!thread || !thread->mm || thread->mm != (__u64)task->mm ||
	    task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER))
		return false;
	if (is_32_bit(user_registers(task))) {
		event->user_stack = RAW_USER_32_BIT;
		return false;
	}
	return true;
}

/* Of the current task, after the header and the kernel frames are in place. */
static __noinline void begin_user_stack(struct scratch *scratch, struct task_struct *task)
{
	unwinding_begin(&scratch->unwinding, user_registers(task));
	scratch->unwinding.address =
		unprobed_pc(task, scratch->unwinding.address, scratch->event.header.task.space);
	scratch->unwinding.top = scratch->unwinding.sp + bytes_to_top(task, scratch->unwinding.sp);
}

static __noinline void finish_user_stack(void *ctx, struct scratch *scratch,
					 struct task_struct *task)
{
	struct stack_walk walk = { .ctx = ctx, .scratch = scratch };

	bpf_loop(scratch->unwinding.is_over ? 0 : UNWIND_ROUNDS, unwind_frames, &walk, 0);
	if (scratch->unwinding.whole) {
		scratch->event.user_stack = RAW_USER_FRAMES;
		scratch->event.user_words = scratch->unwinding.depth + 1;
		return;
	}
	copy_user_stack(&walk, task);
}

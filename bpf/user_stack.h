/* User stacks. They are unwound here from the rules that the recorder has taught so far; at the
 * first address without a rule, the stack is copied for the recorder to unwind and learn from. */
#pragma once

#include "probed_code.h"

struct stack_walk {
	void *ctx;
	struct scratch *scratch;
};

static __always_inline __u64 *user_payload(struct scratch *scratch)
{
	return &scratch->payload[at_most(scratch->event.kernel_words, RAW_KERNEL_FRAMES_MAX)];
}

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
	LOOP_ON,
	LOOP_STOP
};

/* Some CPUs copy several times faster when both sides are aligned alike. */
static __always_inline __u64 *window_words(struct scratch *scratch)
{
	return (__u64 *)(scratch->window + (scratch->unwinding.window_skew & (CACHE_LINE - 8)));
}

/* A helper call for each frame would cost several times as much as one for each page. */
static __always_inline bool load_window(struct scratch *scratch, __u64 address)
{
	struct unwinding *at = &scratch->unwinding;

	at->window_skew = -as_number(scratch, scratch->window);
	at->window = address & -(__u64)CACHE_LINE;
	at->window_size = RAW_PAGE - at->window % RAW_PAGE;
	if (at->top > address && at->top - at->window < at->window_size)
		at->window_size = at->top - at->window;
	return !bpf_probe_read_user(window_words(scratch), at_most(at->window_size, RAW_PAGE),
				    (void *)at->window);
}

static __always_inline bool read_window(struct scratch *scratch, __u64 address, __u64 *word)
{
	__u64 offset = address - scratch->unwinding.window;

	if (offset >= scratch->unwinding.window_size || offset % 8)
		return false;
	*word = window_words(scratch)[at_most(offset / 8, RAW_PAGE / 8 - 1)];
	return true;
}

enum step {
	STEP_TAKEN,
	STEP_LAST,
	STEP_NEEDS_WINDOW
};

/* Moves nothing unless the step is taken, so that it can be tried again with another window. */
static __always_inline enum step step_out(struct scratch *scratch)
{
	const struct raw_identity *task = &scratch->event.header.task;
	struct unwinding *at = &scratch->unwinding;

	/* A recursion, or a step that is tried again. */
	if (at->address != at->ruled_address) {
		at->ruled_address = at->address;
		at->rule.bits = find_rule(at->address, task->family, task->space);
	}

	union raw_rule rule = at->rule;
	__u32 kind = rule.cfa_offset_and_kind & 3;

	if (kind == RAW_RULE_NONE || at->depth >= RAW_USER_FRAMES_MAX)
		return STEP_LAST;
	user_payload(scratch)[at_most(at->depth, RAW_USER_FRAMES_MAX - 1)] = at->address;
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
	if (rule.fp_offset)
		at->fp_saved_at = cfa + rule.fp_offset;
	at->sp = cfa;
	at->digest = mix(at->digest, at->address);
	at->address = code_address(at->link) - 1;
	at->depth++;
	return STEP_TAKEN;
}

static long unwind_frames(__u32 round, struct stack_walk *walk)
{
	/* More would save few calls, and take the verifier longer at each start. */
	enum {
		STEPS_A_CALL = 4
	};
	struct scratch *scratch = walk->scratch;
	enum step step = STEP_TAKEN;

	for (int i = 0; i < STEPS_A_CALL && step == STEP_TAKEN; i++)
		step = step_out(scratch);
	if (step != STEP_NEEDS_WINDOW)
		return step == STEP_LAST ? LOOP_STOP : LOOP_ON;
	if (scratch->unwinding.wanted % 8)
		return LOOP_STOP;
	return load_window(scratch, scratch->unwinding.wanted) ? LOOP_ON : LOOP_STOP;
}

static long send_page(__u32 index, struct stack_walk *walk)
{
	struct scratch *scratch = walk->scratch;
	struct raw_copy *copy = (void *)user_payload(scratch);
	struct raw_chunk *chunk = &scratch->chunk;
	__u64 page = (copy->address & -(__u64)RAW_PAGE) + (__u64)index * RAW_PAGE;
	__u64 from = index ? page : copy->address, to = copy->address + copy->size;

	if (from >= to)
		return LOOP_STOP;

	__u64 size = at_most((to < page + RAW_PAGE ? to : page + RAW_PAGE) - from, RAW_PAGE);

	/* A page that was never touched lies in the middle of many a large frame. */
	if (bpf_probe_read_user(chunk->bytes, size, (void *)from))
		return LOOP_ON;
	chunk->time_ns = scratch->event.header.time_ns;
	chunk->context = scratch->event.context;
	chunk->offset = from - copy->address;
	chunk->size = size;
	if (bpf_perf_event_output(walk->ctx, &stack_rings, BPF_F_CURRENT_CPU, chunk,
				  offsetof(struct raw_chunk, bytes) + size)) {
		count_loss(RAW_LOST_RING_FULL);
		scratch->event.user_stack = RAW_USER_LOST;
		return LOOP_STOP;
	}
	copy->chunks++;
	return LOOP_ON;
}

static long note_return(__u32 index, struct stack_walk *walk)
{
	struct raw_copy *copy = (void *)user_payload(walk->scratch);
	struct return_instance *instance = (void *)walk->scratch->unwinding.link;

	if (!instance)
		return LOOP_STOP;
	/* A chained one, from a tail call, shares its slot with the next. */
	if (!BPF_CORE_READ(instance, chained))
		copy->returns[at_most(copy->return_count++, RAW_RETURNS_MAX - 1)] =
			BPF_CORE_READ(instance, orig_ret_vaddr);
	walk->scratch->unwinding.link = (__u64)BPF_CORE_READ(instance, next);
	return LOOP_ON;
}

/* The main thread's stack ends at start_stack, and C libraries put a thread's own data right above
 * its stack. On any other kind of stack, the answer is far too large. */
static __always_inline __u64 bytes_to_top(struct task_struct *task, __u64 from)
{
	enum {
		ABOVE_START_STACK = 64
	};
	__u64 to_main_top = task->mm->start_stack + ABOVE_START_STACK - from;
	__u64 to_thread_top = thread_pointer(task) - from;

	return to_main_top < to_thread_top ? to_main_top : to_thread_top;
}

/* All that unwinding a copy takes, but the bytes. */
static __noinline void describe_user_stack(struct scratch *scratch, struct task_struct *task)
{
	struct raw_copy *copy = (void *)user_payload(scratch);
	struct stack_walk walk = { .scratch = scratch };

	copy_registers(copy, user_registers(task));
	copy->pc = unprobed_pc(task, copy->pc, scratch->event.header.task.space);
	copy->address = copy->registers[SP_REGISTER] - RED_ZONE;

	__u64 used = bytes_to_top(task, copy->address), limit = options.stack_bytes + RED_ZONE;

	copy->size = used < limit ? used : limit;
	copy->trampoline = copy->chunks = copy->return_count = copy->has_code = 0;
	if (bpf_core_field_exists(task->utask) && task->utask) {
		copy->trampoline = trampoline_of(task);
		scratch->unwinding.link = (__u64)BPF_CORE_READ(task, utask, return_instances);
		bpf_loop(RAW_RETURNS_MAX, note_return, &walk, 0);
	}
	scratch->event.user_stack = RAW_USER_REGISTERS;
	scratch->event.user_words = offsetof(struct raw_copy, returns) / 8 + copy->return_count;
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
static __noinline void take_user_stack(void *ctx, struct scratch *scratch, struct task_struct *task)
{
	struct stack_walk walk = { ctx, scratch };

	unwinding_begin(&scratch->unwinding, user_registers(task));
	scratch->unwinding.address =
		unprobed_pc(task, scratch->unwinding.address, scratch->event.header.task.space);
	scratch->unwinding.top = scratch->unwinding.sp + bytes_to_top(task, scratch->unwinding.sp);
	bpf_loop(2 * RAW_USER_FRAMES_MAX, unwind_frames, &walk, 0);
	if (scratch->unwinding.whole) {
		scratch->event.user_stack = RAW_USER_FRAMES;
		scratch->event.user_words = scratch->unwinding.depth + 1;
		return;
	}
	describe_user_stack(scratch, task);
	scratch->event.user_stack = RAW_USER_COPIED;

	struct raw_copy *copy = (void *)user_payload(scratch);

	copy->has_code = !bpf_probe_read_user(copy->code, RAW_CODE_BYTES,
					      (void *)(copy->pc - RAW_CODE_BYTES / 2));
	bpf_loop(RAW_STACK_BYTES_MAX / RAW_PAGE + 2, send_page, &walk, 0);
}

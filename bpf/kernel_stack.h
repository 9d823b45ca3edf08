/* The kernel stack of a task that has just been resumed, or is waking another.
 *
 * On x86-64 the kernel unwinds from tables, which costs more than all else that a wait takes. But
 * tasks block and wake in few places, so each CPU remembers some stacks, and where their return
 * addresses lay. Each return address fixes the size of its frame, and with it the place of the
 * next: a stack that has the same ones in the same places is the same stack. */
#pragma once

#include "user_stack.h"

static __always_inline void set_kernel_bytes(struct raw_event *event, long size)
{
	event->kernel_words = size > 0 ? (__u64)size / 8 : 0;
}

static __always_inline void unwind_kernel_stack(void *ctx, struct scratch *scratch)
{
	set_kernel_bytes(&scratch->event,
			 bpf_get_stack(ctx, scratch->payload, 8 * RAW_KERNEL_FRAMES_MAX, 0));
}

#if defined(__TARGET_ARCH_x86)

enum {
	KNOWN_WAYS = 4,
	KNOWN_SETS = 32,
	SEARCHED_WORDS_MAX = RAW_PAGE / 8,
	/* The switch's own saved registers, which our frames have overwritten since. */
	SWITCH_FRAME_BYTES = 7 * 8,
};

struct known_set {
	struct known_stack ways[KNOWN_WAYS];
	__u32 evictions;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 2 * KNOWN_SETS); /* of waits, and of wakers */
	__type(key, __u32);
	__type(value, struct known_set);
} known_stacks SEC(".maps");

struct recognition {
	struct scratch *scratch;
	struct known_set *set;
	struct known_stack *learning;
};

static __always_inline __u64 stack_word(struct scratch *scratch, __u64 index)
{
	return ((__u64 *)scratch->chunk.bytes)[at_most(index, SEARCHED_WORDS_MAX - 1)];
}

static __always_inline bool read_kernel_words(struct scratch *scratch, __u64 count)
{
	return !bpf_probe_read_kernel(scratch->chunk.bytes, 8 * at_most(count, SEARCHED_WORDS_MAX),
				      (void *)scratch->kernel.from);
}

LOOP_STEP(try_known_stack, __u32 way, struct recognition *recognition)
{
	struct scratch *scratch = recognition->scratch;
	const struct known_stack *known = &recognition->set->ways[at_most(way, KNOWN_WAYS - 1)];
	__u64 last = at_most(known->count - 1, KNOWN_FRAMES_MAX - 1), differences = 0;

	if (!known->count || known->reach >= scratch->kernel.words ||
	    known->addresses[last] != scratch->kernel.outermost)
		return LOOP_ON;
	if (known->reach > scratch->kernel.words_read) {
		if (!read_kernel_words(scratch, known->reach))
			return LOOP_STOP;
		scratch->kernel.words_read = known->reach;
	}
	/* Without branches, which the verifier would have to follow each way. */
	for (int i = 0; i < KNOWN_FRAMES_MAX; i++) {
		__u64 place = known->places[i];
		__u64 word = ((__u64 *)scratch->chunk.bytes)[(place - 1) % SEARCHED_WORDS_MAX];

		differences |= (word ^ known->addresses[i]) & (__s64)-place >> 63;
		scratch->payload[i] = known->addresses[i];
	}
	if (differences)
		return LOOP_ON;
	scratch->event.kernel_words = known->count;
	return LOOP_STOP;
}

/* An address that is on the stack twice may be a leftover in one place, so that spoils it. */
LOOP_STEP(find_place, __u32 index, struct recognition *recognition)
{
	struct known_stack *known = recognition->learning;
	__u64 word = stack_word(recognition->scratch, index);

	for (int i = 0; word >> 32 == 0xffffffff && i < KNOWN_FRAMES_MAX; i++) {
		if (known->addresses[i] != word)
			continue;
		if (known->places[i])
			known->count = 0;
		known->places[i] = index + 1;
		break;
	}
	return known->count ? LOOP_ON : LOOP_STOP;
}

/* Past the hook's own frames, each address must have been found, above the one before. */
LOOP_STEP(check_place, __u32 frame, struct recognition *recognition)
{
	struct known_stack *known = recognition->learning;
	__u16 *place = &known->places[at_most(frame, KNOWN_FRAMES_MAX - 1)];
	bool in_order = !known->reach || *place > known->reach;

	if (in_order && frame + 1 < known->count) {
		known->reach = *place;
		return LOOP_ON;
	}
	if (!in_order || !known->reach || *place != recognition->scratch->kernel.words)
		known->count = 0;
	*place = 0;
	return LOOP_STOP;
}

static __always_inline void learn_kernel_stack(struct recognition *recognition)
{
	struct scratch *scratch = recognition->scratch;
	struct known_stack *known = &scratch->kernel.learning;
	__u32 count = scratch->event.kernel_words;

	if (count > KNOWN_FRAMES_MAX || !read_kernel_words(scratch, scratch->kernel.words))
		return;
	__builtin_memset(known, 0, sizeof(*known));
	bpf_probe_read_kernel(known->addresses, 8 * at_most(count, KNOWN_FRAMES_MAX),
			      scratch->payload);
	known->count = count;
	recognition->learning = known;
	bpf_loop(scratch->kernel.words, find_place, recognition, 0);
	bpf_loop(known->count, check_place, recognition, 0);
	if (known->count)
		recognition->set->ways[recognition->set->evictions++ % KNOWN_WAYS] = *known;
}

static __noinline void take_kernel_stack(void *ctx, struct scratch *scratch,
					 struct task_struct *task, bool is_waker)
{
	struct pt_regs *regs = user_registers(task);
	__u32 index = (regs->orig_ax * RAW_GOLDEN >> 32) % KNOWN_SETS + is_waker * KNOWN_SETS;
	struct recognition recognition = { .scratch = scratch,
					   .set = bpf_map_lookup_elem(&known_stacks, &index) };

	/* A hook's arguments lie in its caller's frame. An interrupt's stack is too far away. */
	scratch->kernel.from =
		is_waker ? as_number(scratch, ctx) : task->thread.sp + SWITCH_FRAME_BYTES;
	scratch->kernel.words = (as_number(scratch, regs) - scratch->kernel.from) / 8;
	scratch->kernel.words_read = 0;
	if (!recognition.set || scratch->kernel.words > SEARCHED_WORDS_MAX ||
	    bpf_probe_read_kernel(&scratch->kernel.outermost, 8,
				  (void *)(scratch->kernel.from + 8 * scratch->kernel.words - 8))) {
		unwind_kernel_stack(ctx, scratch);
		return;
	}
	bpf_loop(KNOWN_WAYS, try_known_stack, &recognition, 0);
	if (scratch->event.kernel_words)
		return;
	unwind_kernel_stack(ctx, scratch);
	learn_kernel_stack(&recognition);
}

#else

/* Frame pointers make it cheap. */
#define take_kernel_stack(ctx, scratch, task, is_waker) unwind_kernel_stack(ctx, scratch)

#endif

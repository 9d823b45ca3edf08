/* Copies a user stack for the recorder to unwind, with the other stacks that its callers may be on.
 *
 * The recorder has a buffer for each CPU and context, which the pieces fill from its end. The outer
 * pages of a large stack so land in the same place each time, and are sent only when they change.
 */
#pragma once

#include "probed_code.h"
#include "stack_window.h"

#include "goroutine.h"

enum {
	ABOVE_START_STACK = 64,
	SIGNAL_FRAME_BYTES_MOST = 128 << 10 /* with the largest vector and matrix registers */
};

static __always_inline struct raw_copy *copy_of(struct scratch *scratch)
{
	return (void *)user_payload(scratch);
}

/* The main thread's stack ends at start_stack, and C libraries put a thread's own data right above
 * its stack. On any other kind of stack, the answer is far too large. */
static __always_inline __u64 bytes_to_top(struct task_struct *task, __u64 from)
{
	__u64 to_main_top = task->mm->start_stack + ABOVE_START_STACK - from;
	__u64 to_thread_top = thread_pointer(task) - from;

	return to_main_top < to_thread_top ? to_main_top : to_thread_top;
}

LOOP_STEP(note_return, __u32 index, struct stack_walk *walk)
{
	struct raw_copy *copy = copy_of(walk->scratch);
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

/* All that unwinding takes but the task's memory, and the piece to begin reading that with. */
static __noinline void describe_user_stack(struct scratch *scratch, struct task_struct *task)
{
	struct raw_copy *copy = copy_of(scratch);
	struct stack_walk walk = { .scratch = scratch };

	__builtin_memset(copy, 0, offsetof(struct raw_copy, returns));
	copy_registers(copy, user_registers(task));
	copy->pc = unprobed_pc(task, copy->pc, scratch->event.header.task.space);
	copy->thread_pointer = thread_pointer(task);
	/* Go gives a signal stack to every thread that it runs on. */
	copy->may_run_go = task->sas_ss_size != 0;

	__u64 from = copy->registers[SP_REGISTER] - RED_ZONE, size = bytes_to_top(task, from);

	copy->pieces[0].address = from;
	copy->pieces[0].size = size < RAW_SAMPLED_BYTES_MAX ? size : RAW_SAMPLED_BYTES_MAX;
	if (bpf_core_field_exists(task->utask) && task->utask) {
		copy->trampoline = trampoline_of(task);
		scratch->unwinding.link = (__u64)BPF_CORE_READ(task, utask, return_instances);
		bpf_loop(RAW_RETURNS_MAX, note_return, &walk, 0);
	}
	scratch->event.user_stack = RAW_USER_REGISTERS;
	scratch->event.user_words = offsetof(struct raw_copy, returns) / 8 + copy->return_count;
}

/* These are not static, so that the verifier goes through each once. */

__noinline int try_as_goroutine(__u32 context, __u64 candidate)
{
	struct scratch *scratch = scratch_of(context);

	return scratch && go_stacks_from(NULL, candidate, &copy_of(scratch)->go);
}

/* Four lanes, since one chain of multiplications would take longer than sending the page. */
__noinline __u64 digest_chunk(__u32 context)
{
	struct scratch *scratch = scratch_of(context);
	/* A CPU that was unplugged gets an empty buffer, so each checkpoint starts afresh. */
	__u64 a = control.cut_ns, b = 1, c = 2, d = 3;

	if (!scratch)
		return 0;

	const __u64 *words = (const __u64 *)scratch->chunk.bytes;

	for (int i = 0; i < RAW_PAGE / 8; i += 4) {
		a = mix(a, words[i]);
		b = mix(b, words[i + 1]);
		c = mix(c, words[i + 2]);
		d = mix(d, words[i + 3]);
	}
	return mix(mix(mix(mix(0, a), b), c), d) | 1;
}

/* Leaves out the zeros among 64 words of the chunk, and returns the count of words kept so far. It
 * has no branch, since the verifier would try both ways for each word. */
__noinline __u64 pack_words(__u32 context, __u64 group, __u64 count)
{
	struct scratch *scratch = scratch_of(context);
	__u64 nonzero = 0;

	if (!scratch)
		return 0;
	group = at_most(group, RAW_PAGE / 8 / 64 - 1);
	count = at_most(count, RAW_PAGE / 8 - 64);

	__u64 *words = (__u64 *)scratch->chunk.bytes;

	for (int i = 0; i < 64; i++) {
		__u64 word = words[group * 64 + i], bit = word | -word;

		barrier_var(bit);
		bit >>= 63;
		words[count] = word;
		count += bit;
		nonzero |= bit << i;
	}
	scratch->chunk.nonzero[group] = nonzero;
	return count;
}

LOOP_STEP(search_tls, __u32 index, struct stack_walk *walk)
{
	struct scratch *scratch = walk->scratch;
	__u64 word;

	if (!scan_word(scratch, go_tls_slot(copy_of(scratch)->thread_pointer, index), &word))
		return LOOP_STOP;
	return word && try_as_goroutine(scratch->event.context, word) ? LOOP_STOP : LOOP_ON;
}

/* The first signal's frame is the highest on a signal stack. It holds that stack's own bounds, and
 * the stack pointer of the code that it interrupted. */
LOOP_STEP(search_signal_frame, __u32 index, struct stack_walk *walk)
{
	struct copying *copying = &walk->scratch->copying;
	__u64 low = copying->signal_stack.low, high = copying->signal_stack.high, word;
	__u64 at = (high & -8ULL) - 8 * (index + 1ULL);

	if (at < low || !scan_word(walk->scratch, at, &word))
		return LOOP_STOP;
	if (word != low || read_user_word(NULL, at + 16) != high - low)
		return LOOP_ON;
	copying->interrupted_sp = read_user_word(NULL, at + SIGNAL_STACK_TO_SP);
	return LOOP_STOP;
}

static __always_inline bool is_on(const struct raw_stack *stack, __u64 sp)
{
	return sp >= stack->low && sp < stack->high;
}

/* 0 for a stack whose end nothing tells, such as a coroutine's. */
static __always_inline __u64 top_of_stack(struct scratch *scratch, __u64 sp)
{
	const struct raw_go_stacks *go = &copy_of(scratch)->go;
	const struct copying *copying = &scratch->copying;
	__u64 limit = raw_stack_limit(options.stack_bytes);

	if (is_on(&copying->signal_stack, sp))
		return copying->signal_stack.high;
	if (is_on(&go->goroutine, sp))
		return go->goroutine.high;
	if (copying->main_top - sp <= limit)
		return copying->main_top;
	/* Where Go made the thread itself, its thread pointer points into the `m`. */
	if (copying->thread_top - sp <= limit && copying->thread_top - go->m > M_CURRENT_G)
		return copying->thread_top;
	return is_on(&go->system, sp) ? go->system.high : 0;
}

LOOP_STEP(send_page, __u32 index, struct stack_walk *walk)
{
	struct scratch *scratch = walk->scratch;
	struct raw_copy *copy = copy_of(scratch);
	struct raw_piece *piece = &copy->pieces[at_most(copy->piece_count, RAW_PIECES_MAX - 1)];
	struct raw_chunk *chunk = &scratch->chunk;
	__u64 page = (piece->address & -(__u64)RAW_PAGE) + (__u64)index * RAW_PAGE;
	__u64 from = index ? page : piece->address, to = piece->address + piece->size;

	if (from >= to)
		return LOOP_STOP;

	__u64 size = at_most((to < page + RAW_PAGE ? to : page + RAW_PAGE) - from, RAW_PAGE);
	/* A page that was never touched lies in the middle of many a large frame. */
	bool is_absent = bpf_probe_read_user(chunk->bytes, size, (void *)from);

	chunk->time_ns = scratch->event.header.time_ns;
	chunk->context = scratch->event.context;
	chunk->distance = piece->distance - (from - piece->address);
	chunk->size = size;
	chunk->is_absent = is_absent;

	__u64 place = (chunk->distance - 1) / RAW_PAGE, digest = 0;
	__u64 *sent = &scratch->sent_pages[at_most(place, SENT_PAGES)];

	/* The first page always goes, since it tells the recorder which copy its buffer holds. */
	if (index && size == RAW_PAGE && place < SENT_PAGES)
		digest = is_absent ? control.cut_ns << 1 : digest_chunk(chunk->context);
	if (digest && digest == *sent)
		return LOOP_ON;

	__u64 words = 0;

	for (__u64 group = 0; group < RAW_PAGE / 8 / 64 && !is_absent && group * 8 * 64 < size;
	     group++)
		words = pack_words(chunk->context, group, words);
	if (bpf_perf_event_output(walk->ctx, &stack_rings, BPF_F_CURRENT_CPU, chunk,
				  offsetof(struct raw_chunk, bytes) +
					  8 * at_most(words, RAW_PAGE / 8))) {
		count_loss(RAW_LOST_RING_FULL);
		piece->size = from - piece->address;
		return LOOP_STOP;
	}
	*sent = digest;
	copy->chunks++;
	return LOOP_ON;
}

LOOP_STEP(send_piece, __u32 index, struct stack_walk *walk)
{
	struct scratch *scratch = walk->scratch;
	struct copying *copying = &scratch->copying;
	struct raw_copy *copy = copy_of(scratch);
	struct raw_piece *piece = &copy->pieces[at_most(copy->piece_count, RAW_PIECES_MAX - 1)];
	__u64 sp = copying->starts[at_most(index, RAW_PIECES_MAX - 1)];

	if (!sp)
		return LOOP_ON;

	__u64 top = top_of_stack(scratch, sp), limit = raw_stack_limit(options.stack_bytes);
	__u64 size = top ? top - sp : raw_stack_guess(options.stack_bytes);

	/* What switched to an unknown stack is most likely near the top of the thread's own. */
	if (!top && !copy->go.m)
		copying->starts[RAW_PIECES_MAX - 1] = copying->home_top - size;
	piece->address = sp - RED_ZONE;
	piece->size = RED_ZONE + (size < limit ? size : limit);

	__u64 skipped = piece->address % RAW_PAGE;
	__u64 pages = (skipped + piece->size + RAW_PAGE - 1) / RAW_PAGE;

	copying->pages += pages;
	piece->distance = copying->pages * RAW_PAGE - skipped;
	bpf_loop(pages, send_page, walk, 0);
	copy->piece_count++;
	return LOOP_ON;
}

/* Go calls the vDSO on the system stack without saving the goroutine's sp. 0 without a goroutine.
 */
static __always_inline __u64 lowest_in_use(const struct raw_stack *goroutine)
{
	__u64 guess = raw_stack_guess(options.stack_bytes);
	__u64 lowest =
		goroutine->high - goroutine->low > guess ? goroutine->high - guess : goroutine->low;

	return is_on(goroutine, goroutine->saved_sp) && goroutine->saved_sp < lowest
		       ? goroutine->saved_sp
		       : lowest;
}

/* Of the current task. */
static __always_inline void copy_user_stack(struct stack_walk *walk, struct task_struct *task)
{
	struct scratch *scratch = walk->scratch;
	struct copying *copying = &scratch->copying;

	describe_user_stack(scratch, task);

	struct raw_copy *copy = copy_of(scratch);
	__u64 sp = copy->registers[SP_REGISTER];

	*copying = (struct copying){
		.signal_stack = { .low = task->sas_ss_sp,
				  .high = task->sas_ss_sp + task->sas_ss_size },
		.main_top = task->mm->start_stack + ABOVE_START_STACK,
		.thread_top = thread_pointer(task),
		.starts = { sp },
	};
	copying->home_top = task->pid == task->tgid ? copying->main_top : copying->thread_top;
	scratch->unwinding.top = scratch->unwinding.window_size = 0;
	if (copy->may_run_go &&
	    !try_as_goroutine(scratch->event.context, copy->registers[GO_REGISTER]))
		bpf_loop(GO_TLS_WORDS, search_tls, walk, 0);
	if (is_on(&copying->signal_stack, sp)) {
		bpf_loop(SIGNAL_FRAME_BYTES_MOST / 8, search_signal_frame, walk, 0);
		sp = copying->starts[1] = copying->interrupted_sp;
	}
	/* A goroutine has callers on the system stack when C has called back into Go. */
	copying->starts[2] = is_on(&copy->go.goroutine, sp) ? copy->go.system.saved_sp
							    : lowest_in_use(&copy->go.goroutine);
	copy->has_code = !bpf_probe_read_user(copy->code, RAW_CODE_BYTES,
					      (void *)(copy->pc - RAW_CODE_BYTES / 2));
	bpf_loop(RAW_PIECES_MAX, send_piece, walk, 0);
	scratch->event.user_stack = copy->chunks ? RAW_USER_COPIED : RAW_USER_LOST;
}

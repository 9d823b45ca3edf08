/* HotSpot. Its frames are on the native stack, and the code cache says how large each is, so they
 * need no rules and nothing goes stale when code is replaced. jvm_unwind() calls jvm_step()
 * for them, which leaves in each frame's address what jvm_walk() makes a managed frame of. */
#pragma once

#include "runtime/managed.h"
#include "user_stack.h"

#define jvm_at_most at_most
#include "runtime/jvm_shared.h"

enum {
	/* A compiled frame's word: 01, the compile id, the address. An interpreted one's: 1, the
	 * Method without its alignment, the bytecode pointer. */
	JVM_WORD_INTERPRETED_SHIFT = 63,
	JVM_WORD_COMPILED_SHIFT = 62,
	JVM_WORD_ID_SHIFT = 47,
	JVM_WORD_METHOD_SHIFT = 15,
};

#define JVM_VM_THREAD_COMM 0x6165726854204d56 /* "VM Threa" */

struct jvm_scratch {
	struct jvm_layout layout;
	struct jvm_blob blob;
	__u8 header[JVM_HEADER_BYTES];
	__u64 slots[JVM_SLOT_RETURN - JVM_SLOT_BCP + 1];
	__u32 unloaded_classes;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, RAW_CONTEXTS);
	__type(key, __u32);
	__type(value, struct jvm_scratch);
} jvm_scratches SEC(".maps");

static __always_inline struct jvm_scratch *jvm_scratch_of(__u32 context)
{
	return bpf_map_lookup_elem(&jvm_scratches, &context);
}

static __always_inline bool jvm_move(struct scratch *scratch, __u64 word, __u64 sp,
				     __u64 return_address, __u64 fp)
{
	struct unwinding *at = &scratch->unwinding;
	__u64 depth = at_most(at->depth, RAW_USER_FRAMES_MAX - 1);

	if (sp <= at->sp)
		return false;
	user_payload(scratch)[depth] = word;
	scratch->low_sps[depth] = at->sp;
	at->digest = mix(at->digest, word);
	at->address = return_address - 1;
	at->sp = sp;
	at->fp = fp;
	at->fp_saved_at = 0;
	at->depth++;
	return true;
}

#define JVM_SLOT(jvm, slot) ((jvm)->slots[(slot)-JVM_SLOT_BCP])

static __always_inline bool jvm_step_interpreted(struct scratch *scratch, struct jvm_scratch *jvm)
{
	if (!read_user(NULL, jvm->slots, sizeof(jvm->slots),
		       scratch->unwinding.fp + 8 * JVM_SLOT_BCP))
		return false;

	__u64 word = 1ULL << JVM_WORD_INTERPRETED_SHIFT |
		     (JVM_SLOT(jvm, JVM_SLOT_METHOD) & -8ULL) << JVM_WORD_METHOD_SHIFT |
		     (JVM_SLOT(jvm, JVM_SLOT_BCP) & JVM_BCP_MASK);

	return jvm_move(scratch, word, JVM_SLOT(jvm, JVM_SLOT_SENDER_SP),
			JVM_SLOT(jvm, JVM_SLOT_RETURN), JVM_SLOT(jvm, JVM_SLOT_LINK));
}

/* 0 unless the innermost frame is in the body or the epilogue of a compiled method. */
static __always_inline __u64 jvm_innermost_size(const struct jvm_blob *blob, __u64 pc)
{
	__u8 code[8];

	if (!blob->is_method || pc < blob->frame_complete || pc >= blob->stubs ||
	    !read_user(NULL, code, sizeof(code), pc - 1))
		return 0;

	enum jvm_frame_state state = jvm_epilogue_state(code);

	return state == JVM_FRAME_WHOLE ? blob->frame_bytes : state == JVM_FRAME_NONE ? 8 : 16;
}

static __always_inline bool jvm_step_blob(struct scratch *scratch, struct jvm_scratch *jvm)
{
	const struct unwinding *at = &scratch->unwinding;
	__u64 word = at->address, address = jvm_find_blob(&jvm->layout, NULL, word), saved[2];
	struct jvm_blob *blob = &jvm->blob;

	if (!address || !read_user(NULL, jvm->header, sizeof(jvm->header), address))
		return false;
	jvm_parse_blob(&jvm->layout, address, jvm->header, blob);

	__u64 size = at->depth ? blob->frame_bytes : jvm_innermost_size(blob, word);
	/* Stubs that declare no size keep a frame pointer when they call. */
	__u64 sp = size ? at->sp + size : at->fp + 16;

	if ((!size && (!at->depth || blob->is_method)) ||
	    !read_user(NULL, saved, sizeof(saved), sp - 16))
		return false;
	if (at->depth && jvm_is_deoptimised(blob, word + 1))
		word = jvm_word(NULL, at->sp + blob->original_pc) - 1;
	if (word >> JVM_WORD_ID_SHIFT)
		return false;
	if (blob->is_method)
		word |= 1ULL << JVM_WORD_COMPILED_SHIFT |
			(__u64)(blob->compile_id & JVM_COMPILE_ID_MASK) << JVM_WORD_ID_SHIFT;
	return jvm_move(scratch, word, sp, saved[1], size == 8 ? at->fp : saved[0]);
}

/* Returns whether it moved to the caller. What is rare and delicate is left to the recorder. */
__noinline int jvm_step(__u32 context)
{
	struct scratch *scratch = scratch_of(context);
	struct jvm_scratch *jvm = jvm_scratch_of(context);

	if (!scratch || !jvm || scratch->unwinding.depth >= RAW_USER_FRAMES_MAX)
		return false;

	struct unwinding *at = &scratch->unwinding;

	if (at->fp_saved_at)
		at->fp = jvm_word(NULL, at->fp_saved_at);
	if (at->address - jvm->layout.interpreter < jvm->layout.interpreter_size)
		return at->depth && jvm_step_interpreted(scratch, jvm);
	return jvm_step_blob(scratch, jvm);
}

LOOP_STEP(jvm_unwind_frames, __u32 round, struct stack_walk *walk)
{
	const struct jvm_scratch *jvm = walk->ctx;
	enum step step =
		unwind_some(walk->scratch, (struct code_range){ .start = jvm->layout.code_start,
								.size = jvm->layout.code_size });

	if (step == STEP_IN_GENERATED_CODE)
		return jvm_step(walk->scratch->event.context) ? LOOP_ON : LOOP_STOP;
	return step == STEP_TAKEN ? LOOP_ON : LOOP_STOP;
}

static __noinline void jvm_unwind(void *ctx, struct scratch *scratch)
{
	const struct raw_runtime *runtime = runtime_of(&scratch->event.header.task);
	struct jvm_scratch *jvm = jvm_scratch_of(scratch->event.context);

	if (!runtime || !jvm)
		return;
	bpf_probe_read_kernel(&jvm->layout, sizeof(jvm->layout), runtime->layout);
	bpf_loop(UNWIND_ROUNDS, jvm_unwind_frames,
		 &(struct stack_walk){ .ctx = jvm, .scratch = scratch }, 0);
	scratch->unwinding.is_over = true;
}

LOOP_STEP(jvm_take_frame, __u32 index, struct stack_walk *walk)
{
	struct scratch *scratch = walk->scratch;
	struct jvm_scratch *jvm = walk->ctx;
	__u64 *word = &user_payload(scratch)[at_most(index, RAW_USER_FRAMES_MAX - 1)];
	__u64 sp = native_sp(scratch, index);

	if (*word >> JVM_WORD_INTERPRETED_SHIFT) {
		add_managed_frame(scratch, *word << 1 >> (JVM_WORD_METHOD_SHIFT + 1) & -8ULL,
				  JVM_INTERPRETED | (*word & JVM_BCP_MASK), jvm->unloaded_classes,
				  sp);
		*word = jvm->layout.interpreter;
	} else if (*word >> JVM_WORD_COMPILED_SHIFT) {
		__u32 id = *word >> JVM_WORD_ID_SHIFT & JVM_COMPILE_ID_MASK;

		*word &= (1ULL << JVM_WORD_ID_SHIFT) - 1;
		add_managed_frame(scratch, *word, (index ? JVM_AT_RETURN : 0) | id,
				  jvm->unloaded_classes, sp);
	} else if (*word + 1 == jvm->layout.call_stub_return &&
		   scratch->event.header.kind <= RAW_SHORT_WAIT) {
		/* A JavaCallWrapper begins with its thread. */
		__u64 slot = native_sp(scratch, index + 1) - 16 + 8 * jvm->layout.call_wrapper;

		scratch->managed.thread_word = jvm_word(NULL, jvm_word(NULL, slot));
	}
	return LOOP_ON;
}

__noinline int jvm_walk(__u32 context)
{
	struct scratch *scratch = scratch_of(context);
	struct jvm_scratch *jvm = jvm_scratch_of(context);
	struct stack_walk walk = { .ctx = jvm, .scratch = scratch };

	if (!scratch || !jvm || !scratch->unwinding.is_over)
		return 0;
	jvm->unloaded_classes = jvm_word(NULL, jvm->layout.unloaded_classes) & JVM_UNLOADED_MASK;
	bpf_loop(native_count(scratch), jvm_take_frame, &walk, 0);
	if (scratch->managed.futex && scratch->managed.thread_word)
		jvm_awaited_lock(&jvm->layout, NULL, scratch->managed.thread_word,
				 scratch->managed.futex, &scratch->event.wait.runtime_lock);
	return 0;
}

/* A requester wakes the VM thread, which runs the safepoint and then wakes the requester. So their
 * events are the moments to read a pause, before the next one overwrites it. */
static __always_inline void jvm_send_safepoint(void *ctx, struct scratch *scratch, __u64 sp)
{
	const struct jvm_layout *layout = managed_layout(scratch);
	const struct raw_header *header = &scratch->event.header;
	struct raw_description *description = &scratch->managed.description;
	struct jvm_safepoint *safepoint = description_bytes(scratch);
	bool is_vm_thread = *(const __u64 *)header->task.comm == JVM_VM_THREAD_COMM;
	bool wakes = header->kind == RAW_WAKE;

	if (!is_vm_thread && !wakes)
		return;
	safepoint->request = jvm_word(NULL, layout->pause_request);
	/* A thread's stack lies right below its thread pointer. */
	if (!is_vm_thread &&
	    (safepoint->request < sp || safepoint->request >= scratch->managed.thread_pointer))
		return;
	safepoint->witness = !is_vm_thread ? JVM_REQUESTER
			     : wakes       ? JVM_VM_THREAD_WAKING
					   : JVM_VM_THREAD;
	safepoint->begin_ns = jvm_word(NULL, layout->pause_begin);
	safepoint->end_ns = jvm_word(NULL, layout->pause_end);
	safepoint->type = jvm_word(NULL, layout->pause_type);
	read_user(NULL, safepoint->gc_cause, JVM_CAUSE_BYTES, layout->gc_cause);
	description->header = *header;
	description->header.kind = RAW_DESCRIPTION;
	description->frame.code = 0;
	description->size = sizeof(*safepoint);
	if (bpf_perf_event_output(ctx, &event_rings, BPF_F_CURRENT_CPU, description,
				  offsetof(struct raw_description, bytes) + sizeof(*safepoint)))
		count_loss(RAW_LOST_RING_FULL);
}

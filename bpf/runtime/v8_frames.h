/* Walks a thread's JavaScript frames, one step at a time. Shared like v8_objects.h.
 *
 * They lie on the native stack and have frame pointers. The innermost is sought among the native
 * frames. From there on all frames are V8's, and each entry from C++ links to the previous exit.
 * The layouts are those of x86-64. */
#pragma once

#include "runtime/v8_objects.h"

enum {
	V8_WALK_STEPS = 4096,
	V8_CHUNK_BYTES = 256 * 1024,
	V8_BLOCK_BYTES = 1024,
	V8_CODE_ALIGNMENT = 64,
	V8_ENTRY_TO_EXIT = -64, /* from an entry's frame pointer */
	V8_BYTECODE_REGISTER = 12,
	V8_OFFSET_REGISTER = 9,
};

/* Around a frame pointer. The first two are there only in an interpreted frame, and the next two
 * only in a function's. The other frames have a small even number for a context. */
struct v8_slots {
	__u64 offset, bytecode, argument_count, function, context;
	__u64 caller_fp;
};

struct v8_walk {
	__u64 leaf_pc, leaf_sp, bytecode_register, offset_register;
	__u64 sp, fp;      /* of the frame in hand */
	bool is_following; /* it is known to be V8's */
	struct v8_slots slots;
	__u64 leaf_shared;
	__u64 block, stream; /* of the search for code */
	struct v8_optimised optimised;
	struct raw_managed_frame found;
};

/* Code has no index that could be read from outside, but a stream begins with its map. This looks
 * back through one block, and returns whether to go on. */
static __always_inline bool v8_search_step(void *memory, const struct v8_layout *layout,
					   struct v8_walk *walk, __u64 *words)
{
	enum {
		STRIDE = V8_CODE_ALIGNMENT / 8
	};
	__u64 block = walk->block & -(__u64)V8_BLOCK_BYTES;
	__u64 first = block + (-layout->stream_start & (V8_CODE_ALIGNMENT - 1));

	if (!read_user(memory, words, V8_BLOCK_BYTES - V8_CODE_ALIGNMENT + 8, first))
		return false;
	for (__u64 i = V8_BLOCK_BYTES / V8_CODE_ALIGNMENT; i-- > 0;) {
		__u64 address = first + i * V8_CODE_ALIGNMENT;

		if (v8_is_pointer(words[i * STRIDE]) && address <= walk->block &&
		    v8_type(memory, address + 1) == layout->stream_type) {
			walk->stream = address;
			return false;
		}
	}
	walk->block = block - 1;
	return block % V8_CHUNK_BYTES;
}

/* Takes that step until it returns false. */
static __always_inline void v8_search(void *memory, const struct v8_layout *layout,
				      struct v8_walk *walk);

static __always_inline bool v8_is_own_code(const struct v8_layout *layout, __u64 pc)
{
	return pc - layout->own_code < layout->own_code_size;
}

/* Whether the address is in an optimised function. If so, that is in `optimised` and `found`. */
static __always_inline bool v8_read_optimised_at(void *memory, const struct v8_layout *layout,
						 struct v8_walk *walk, __u64 pc)
{
	/* A chunk of V8's heap opens with its size or its flags. */
	__u64 head = v8_is_own_code(layout, pc) ? 0 : v8_word(memory, pc & -(__u64)V8_CHUNK_BYTES);

	walk->stream = 0;
	if (!head || head >> 32)
		return false;
	walk->block = pc;
	v8_search(memory, layout, walk);
	if (!walk->stream || !v8_load_optimised(memory, layout, walk->stream, &walk->optimised))
		return false;

	__u64 offset = pc - walk->stream - layout->stream_start;

	walk->found.code = walk->stream;
	walk->found.position =
		offset | (v8_integer(memory, walk->optimised.deopt, V8_DEOPT_INLINED_COUNT)
				  ? V8_HAS_INLINED_CALLS
				  : 0);
	walk->found.check = walk->optimised.check;
	return offset < walk->optimised.size;
}

/* It calls the above, as v8_type() does. */
static __always_inline bool v8_optimised_at(void *memory, const struct v8_layout *layout,
					    struct v8_walk *walk, __u64 pc);

/* Optimised code is known without its frame, which it builds late, takes down early or does
 * without. Returns whether the thread is in such code, or in a regular expression. */
static __always_inline bool v8_begin(void *memory, const struct v8_layout *layout,
				     struct v8_walk *walk)
{
	enum {
		REGEXP = 3
	};
	bool is_optimised = v8_optimised_at(memory, layout, walk, walk->leaf_pc);

	walk->is_following = false;
	walk->leaf_shared = is_optimised ? walk->optimised.shared : 0;
	walk->found.place = walk->leaf_sp;
	if (is_optimised || !walk->stream ||
	    v8_code_kind(memory, layout, walk->optimised.code) != REGEXP)
		return is_optimised;
	walk->found = (struct raw_managed_frame){ .code = V8_REGEXP_CODE, .place = walk->leaf_sp };
	return true;
}

static __always_inline bool v8_is_marker(__u64 word)
{
	return word < 128 && word % 2 == 0;
}

static __always_inline bool v8_is_context(void *memory, const struct v8_layout *layout, __u64 word)
{
	__u32 type = v8_type(memory, word);

	return type >= layout->first_context_type && type <= layout->last_context_type;
}

/* C++ too keeps contexts and functions in the registers that it saves, so this asks for more. */
static __always_inline bool v8_may_begin_at(void *memory, const struct v8_layout *layout,
					    const struct v8_walk *walk)
{
	if (walk->slots.argument_count >> 24 || !v8_is_context(memory, layout, walk->slots.context))
		return false;

	__u64 callers = v8_word(memory, walk->slots.caller_fp - 8);

	return (callers && v8_is_marker(callers)) || v8_is_context(memory, layout, callers);
}

/* Whether the address is in the function's machine code. If so, the frame is in `found`. */
static __always_inline bool v8_is_compiled_at(void *memory, const struct v8_layout *layout,
					      struct v8_walk *walk, __u64 shared, __u64 pc)
{
	if (v8_is_own_code(layout, pc))
		return false;
	if (v8_optimised_at(memory, layout, walk, pc))
		return walk->optimised.shared == shared;

	__u64 code = v8_field(memory, shared, V8_SHARED_DATA);
	__u64 offset = pc - (layout->code_start ? v8_field(memory, code, layout->code_start)
						: code - 1 + layout->stream_start);

	walk->found.code = shared;
	walk->found.position = V8_IN_BASELINE_CODE | offset;
	return offset < V8_CHUNK_BYTES && v8_type(memory, code) == layout->code_type &&
	       offset < v8_plain_field(memory, code, layout->code_size);
}

/* The interpreter saves its offset only before it calls out. */
static __always_inline __u32 v8_interpreted_position(void *memory, const struct v8_layout *layout,
						     const struct v8_walk *walk)
{
	__u64 bytecode = walk->slots.bytecode, bias = layout->bytecode_start - 1;

	if (walk->fp - sizeof(__u64[5]) < walk->sp || (__u32)walk->slots.offset ||
	    v8_type(memory, bytecode) != layout->bytecode_type)
		return V8_NO_POSITION;
	if (walk->sp == walk->leaf_sp && walk->bytecode_register == bytecode &&
	    walk->offset_register - bias < v8_integer(memory, bytecode, V8_ARRAY_LENGTH))
		return walk->offset_register - bias;
	return at_most((walk->slots.offset >> 32) - bias, V8_NO_POSITION);
}

/* Puts the function's frame in `found`. False for one that is there already, or that V8 itself does
 * not show. */
static __always_inline bool v8_find_position(void *memory, const struct v8_layout *layout,
					     struct v8_walk *walk, __u64 shared)
{
	bool is_leaf = walk->sp == walk->leaf_sp;

	if (is_leaf && shared == walk->leaf_shared)
		return false;

	__u64 pc = is_leaf ? walk->leaf_pc : v8_word(memory, walk->sp - 8) - 1;
	bool is_compiled = v8_is_compiled_at(memory, layout, walk, shared, pc);

	/* What it has called may have no frame, or only half of one. As a loop, this would be one
	 * that the verifier cannot count. */
	if (!is_compiled && !walk->is_following)
		is_compiled = v8_is_compiled_at(memory, layout, walk, shared,
						v8_word(memory, walk->sp) - 1) ||
			      v8_is_compiled_at(memory, layout, walk, shared,
						v8_word(memory, walk->sp + 8) - 1);
	if (is_compiled && !v8_is_pointer(walk->found.code))
		return true;
	walk->found.code = shared;
	walk->found.check = v8_function_check(memory, layout, shared);
	if (!is_compiled)
		walk->found.position = v8_interpreted_position(memory, layout, walk);
	return walk->found.position != V8_NO_POSITION || v8_script(memory, layout, shared) ||
	       v8_string_length(memory, v8_field(memory, shared, layout->shared_name));
}

/* Makes the caller's frame the one in hand. Its `fp` is 0 after the last. */
static __always_inline void v8_move_out(void *memory, const struct v8_layout *layout,
					struct v8_walk *walk)
{
	enum {
		ENTRY = 2,
		CONSTRUCTOR_ENTRY = 4
	};
	__u64 fp = walk->slots.caller_fp;

	if (walk->is_following &&
	    (walk->slots.context == ENTRY || walk->slots.context == CONSTRUCTOR_ENTRY)) {
		fp = layout->entry_has_fast_call ? v8_word(memory, walk->fp + V8_ENTRY_TO_EXIT - 8)
						 : 0;
		fp = fp ?: v8_word(memory, walk->fp + V8_ENTRY_TO_EXIT);
	}
	walk->sp = walk->fp + 16;
	walk->fp = fp >= walk->sp ? fp : 0;
}

/* Returns whether the frame in hand gave one for `found`. Until the walk is following, the caller
 * may put a better `sp` and `fp` in place of those that this leaves. */
static __always_inline bool v8_step(void *memory, const struct v8_layout *layout,
				    struct v8_walk *walk)
{
	const struct v8_slots *slots = &walk->slots;
	bool is_found = walk->is_following;

	if (!read_user(memory, &walk->slots, sizeof(*slots), walk->fp - sizeof(__u64[5])))
		walk->slots = (struct v8_slots){ .context = 1 };
	walk->found = (struct raw_managed_frame){ .code = 0,
						  .position = RAW_CODE_UNKNOWN,
						  .place = walk->fp - 8 };
	if (v8_is_marker(slots->context)) {
		is_found = false;
	} else if (walk->fp - sizeof(__u64[3]) >= walk->sp &&
		   (walk->is_following || v8_may_begin_at(memory, layout, walk))) {
		__u32 type = v8_type(memory, slots->function);

		if (type >= layout->first_function_type && type <= layout->last_function_type) {
			is_found = v8_find_position(
				memory, layout, walk,
				v8_field(memory, slots->function, layout->function_shared));
			walk->is_following = true;
		}
	}
	v8_move_out(memory, layout, walk);
	return is_found;
}

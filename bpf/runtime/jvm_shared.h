/* Reading HotSpot's code cache and locks, in BPF and in the recorder alike. Whoever includes this
 * defines read_user(). */
#pragma once

#include "runtime/jvm_records.h"
#include "runtime/managed_records.h"

#define JVM_INLINE static inline __attribute__((always_inline))

/* The header of a piece of generated code. */
struct jvm_blob {
	__u64 code, frame_complete, stubs;
	__u64 deopt_handler, deopt_mh_handler;
	__u32 frame_bytes, compile_id, original_pc;
	__u32 is_method; /* if not, only the first and the frame's size are set */
};

enum jvm_frame_state {
	JVM_FRAME_WHOLE,
	JVM_FRAME_LINK_ONLY, /* the return address and the caller's frame pointer */
	JVM_FRAME_NONE,
};

JVM_INLINE __u64 jvm_word(void *memory, __u64 address)
{
	__u64 word;

	return address && read_user(memory, &word, sizeof(word), address) ? word : 0;
}

/* A heap has a byte for each segment, which says how far to go back towards its block's start. */
JVM_INLINE __u64 jvm_find_blob(const struct jvm_layout *layout, void *memory, __u64 address)
{
	enum {
		HOPS_MOST = 24,
		FREE = 0xff
	};
	__u64 start = 0, map = 0;

	for (int i = 0; i < JVM_HEAPS_MAX; i++) {
		if (address >= layout->heaps[i].start && address < layout->heaps[i].end) {
			start = layout->heaps[i].start;
			map = layout->heaps[i].segment_map;
		}
	}

	__u64 shift = layout->segment_shift & 15, segment = (address - start) >> shift;

	for (int hop = 0; map && hop < HOPS_MOST; hop++) {
		__u8 back;

		if (!read_user(memory, &back, 1, map + segment) || back == FREE)
			break;
		if (!back)
			return start + (segment << shift) + layout->block_header_size;
		segment -= back;
	}
	return 0;
}

/* `header` has JVM_HEADER_BYTES, and is aligned. */
#define JVM_FIELD(type, header, offset)                                                            \
	(*(const type *)((header) + (jvm_at_most(offset, JVM_HEADER_BYTES - 8) & -sizeof(type))))

JVM_INLINE void jvm_parse_blob(const struct jvm_layout *layout, __u64 address, const __u8 *header,
			       struct jvm_blob *blob)
{
	blob->frame_bytes = 8 * JVM_FIELD(__u32, header, layout->frame_size);
	blob->is_method = JVM_FIELD(__u16, header, layout->header_size) == layout->nmethod_size;
	blob->compile_id = JVM_FIELD(__u32, header, layout->compile_id);
	blob->original_pc = JVM_FIELD(__u32, header, layout->original_pc);
	blob->stubs = address + JVM_FIELD(__u32, header, layout->stubs);
	if (layout->has_relative_blobs) {
		blob->code = address + JVM_FIELD(__u32, header, layout->code_begin);
		blob->deopt_handler = address + JVM_FIELD(__u32, header, layout->deopt_handler);
		blob->deopt_mh_handler =
			address + JVM_FIELD(__u32, header, layout->deopt_mh_handler);
	} else {
		blob->code = JVM_FIELD(__u64, header, layout->code_begin);
		blob->deopt_handler = JVM_FIELD(__u64, header, layout->deopt_handler);
		blob->deopt_mh_handler = JVM_FIELD(__u64, header, layout->deopt_mh_handler);
	}
	blob->frame_complete = blob->code + JVM_FIELD(__u16, header, layout->frame_complete);
}

/* Deoptimisation redirects a frame's return address, and keeps the original in the frame. */
JVM_INLINE bool jvm_is_deoptimised(const struct jvm_blob *blob, __u64 return_address)
{
	return blob->is_method &&
	       (return_address == blob->deopt_handler || return_address == blob->deopt_mh_handler);
}

/* Past the prologue. `code` has 8 bytes, from the one before the instruction. A method ends with
 * `pop %rbp` or `leave`, a comparison with a field of the thread, a branch and `ret`. */
JVM_INLINE enum jvm_frame_state jvm_epilogue_state(const __u8 *code)
{
	enum {
		POP_RBP = 0x5d,
		LEAVE = 0xc9,
		RET = 0xc3,
		JMP = 0xe9
	};
	bool polls = code[1] == 0x49 && code[2] == 0x3b && (code[3] == 0x67 || code[3] == 0xa7);
	bool checks_exception = code[1] == 0x49 && (code[2] | 2) == 0x83 && code[3] == 0x7f;
	bool branches = code[1] == 0x0f && code[2] >> 4 == 8 && code[7] == RET;

	if (code[1] == POP_RBP)
		return JVM_FRAME_LINK_ONLY;
	if (code[1] == RET || branches || polls || (code[0] == LEAVE && checks_exception) ||
	    (code[0] == POP_RBP && code[1] == JMP))
		return JVM_FRAME_NONE;
	return JVM_FRAME_WHOLE;
}

/* A reference of full width. ZGC's has a color, whose lowest bit says how far it is shifted. */
JVM_INLINE __u64 jvm_wide_oop(const struct jvm_layout *layout, void *memory, __u64 address)
{
	__u64 oop = jvm_word(memory, address);

	if (!layout->has_colored_oops)
		return oop;
	return oop >> (oop & 1 << 12 ? 13 : oop & 1 << 13 ? 14 : oop & 1 << 14 ? 15 : 16);
}

/* What the OopHandle at the address refers to. */
JVM_INLINE __u64 jvm_handle(const struct jvm_layout *layout, void *memory, __u64 address)
{
	return jvm_wide_oop(layout, memory, jvm_word(memory, address));
}

JVM_INLINE __u64 jvm_reference(const struct jvm_layout *layout, void *memory, __u64 object,
			       __u32 offset)
{
	__u32 narrow;

	if (!object)
		return 0;
	if (!layout->has_narrow_oops)
		return jvm_wide_oop(layout, memory, object + offset);
	if (!read_user(memory, &narrow, sizeof(narrow), object + offset) || !narrow)
		return 0;
	return layout->oop_base + ((__u64)narrow << (layout->oop_shift & 15));
}

/* Of a JavaThread that is in a futex call. It parks on a futex inside itself. */
JVM_INLINE bool jvm_awaited_lock(const struct jvm_layout *layout, void *memory, __u64 thread,
				 __u64 futex, struct raw_runtime_lock *lock)
{
	bool is_monitor = futex - thread >= layout->thread_size;
	__u64 object;

	if (is_monitor) {
		lock->address = jvm_word(memory, thread + layout->pending_monitor);
		if (!lock->address)
			return false;
		object = jvm_handle(layout, memory, lock->address + layout->monitor_object);
	} else {
		object = jvm_handle(layout, memory, thread + layout->thread_object);
		object = jvm_reference(layout, memory, object, layout->park_blocker);
		lock->address = object;
	}
	if (!object)
		return false;
	lock->detail[0] = jvm_word(memory, object + layout->klass);
	lock->detail[1] = (jvm_word(memory, object + layout->mirrored_klass) & -8ULL) | is_monitor;
	return true;
}

/* Walks a thread's Python frames, one step at a time. Shared by the BPF programs and the recorder,
 * which each define read_user() and at_most() first.
 *
 * A frame's code is its code object, and its position is the instruction's offset in bytes. */
#pragma once

#include "runtime/managed_records.h"
#include "runtime/python_layout.h"

enum {
	PYTHON_SEARCH_STEPS = 1 << 14,
	/* Between the frames are entry frames. */
	PYTHON_WALK_STEPS = 2 * RAW_MANAGED_FRAMES_MAX + 1,
	PYTHON_FIRST_ENTRY_OWNER = 3,
};

struct python_walk {
	__u64 thread_pointer;
	__u64 interpreter, candidate; /* where the search for the thread's state has come to */
	__u64 thread, own_interpreter, frame, cframe;
	__u64 file, file_digest; /* the last one met */
	struct raw_managed_frame found;
	__u64 globals; /* of that frame, if the layout has them */
	struct python_string_head string;
	__u64 words[PYTHON_OBJECT_WORDS]; /* of the object that was read last */
};

static __always_inline bool python_load(void *memory, struct python_walk *walk, __u64 address,
					__u8 size)
{
	return read_user(memory, walk->words, size, address);
}

/* The field in its low bits. */
static __always_inline __u64 python_field(const struct python_walk *walk, __u8 offset)
{
	return walk->words[offset / 8] >> offset % 8 * 8;
}

static __always_inline __u64 python_word(void *memory, __u64 address)
{
	__u64 word = 0;

	return read_user(memory, &word, sizeof(word), address) ? word : 0;
}

/* Whether that is a state of this thread with frames. One without is kept for lack of a better:
 * before 3.12, a new thread's state has its parent's id for a while. */
static __always_inline bool python_try_thread(void *memory, const struct python_layout *layout,
					      struct python_walk *walk, __u64 thread)
{
	walk->candidate = 0;
	if (!thread || !python_load(memory, walk, thread, layout->thread_size))
		return false;
	walk->candidate = python_field(walk, layout->thread_next);
	if (walk->thread_pointer - python_field(walk, layout->thread_id) >=
	    RAW_THREAD_POINTER_REACH)
		return false;
	walk->thread = thread;
	walk->own_interpreter = python_field(walk, layout->thread_interpreter);
	walk->cframe = layout->thread_cframe ? python_field(walk, layout->thread_cframe) : 0;
	walk->frame = layout->thread_frame
			      ? python_field(walk, layout->thread_frame)
			      : python_word(memory, walk->cframe + layout->cframe_frame);
	return walk->frame;
}

static __always_inline void python_begin_search(void *memory, const struct python_layout *layout,
						struct python_walk *walk)
{
	walk->interpreter = python_word(memory, layout->interpreters);
	walk->candidate = walk->thread = 0;
}

/* Returns whether to go on. The newest threads come first. */
static __always_inline bool python_search_step(void *memory, const struct python_layout *layout,
					       struct python_walk *walk)
{
	if (walk->candidate)
		return !python_try_thread(memory, layout, walk, walk->candidate);
	if (!walk->interpreter)
		return false;
	walk->candidate = python_word(memory, walk->interpreter + layout->interpreter_threads);
	walk->interpreter = python_word(memory, walk->interpreter + layout->interpreter_next);
	return true;
}

/* After the search for the thread. Zeros unless the futex is a part of its GIL. The last to take
 * the GIL counts as its holder, since it may have let go while the waiter was still runnable. */
static __always_inline struct raw_runtime_lock
python_awaited_gil(void *memory, const struct python_layout *layout, const struct python_walk *walk,
		   __u64 futex)
{
	enum {
		GIL_LAST_HOLDER = 8
	};
	__u64 gil = layout->gil;

	if (!gil) {
		__u64 interpreter = walk->thread ? walk->own_interpreter
						 : python_word(memory, layout->interpreters);

		gil = python_word(memory, interpreter + layout->interpreter_gil);
	}
	if (!gil || futex - gil >= layout->gil_size)
		return (struct raw_runtime_lock){ 0 };

	__u64 holder = python_word(memory, gil + GIL_LAST_HOLDER);

	return (struct raw_runtime_lock){ .address = gil,
					  .holder =
						  python_word(memory, holder + layout->thread_id) };
}

/* Of the string whose head was read last. 0 for one that keeps its characters elsewhere. */
static __always_inline __u32 python_character_width(const struct python_walk *walk)
{
	return walk->string.state >> 5 & 1 ? walk->string.state >> 2 & 7 : 0;
}

static __always_inline __u64 python_characters(const struct python_layout *layout,
					       const struct python_walk *walk, __u64 string)
{
	return string + (walk->string.state >> 6 & 1 ? layout->ascii_text : layout->other_text);
}

static __always_inline bool python_load_string(void *memory, struct python_walk *walk, __u64 string)
{
	return read_user(memory, &walk->string, sizeof(walk->string),
			 string + PYTHON_OBJECT_LENGTH);
}

/* Addresses do not tell strings apart, since the allocator uses them again at once. */
static __always_inline __u64 python_digest_string(void *memory, const struct python_layout *layout,
						  struct python_walk *walk, __u64 string)
{
	enum {
		TAIL_BYTES = 32
	};

	if (!python_load_string(memory, walk, string))
		return 0;
	if (walk->string.hash != -1)
		return walk->string.hash;

	__u64 end = python_characters(layout, walk, string) +
		    walk->string.length * python_character_width(walk);
	__u64 digest = walk->string.length;

	if (!python_load(memory, walk, end - TAIL_BYTES, TAIL_BYTES))
		return 0;
	for (int i = 0; i < TAIL_BYTES / 8; i++)
		digest = raw_mix(digest, walk->words[i]);
	return digest;
}

static __always_inline bool python_load_code(void *memory, const struct python_layout *layout,
					     struct python_walk *walk, __u64 code)
{
	return python_load(memory, walk, code, layout->code_size) &&
	       python_field(walk, PYTHON_OBJECT_TYPE) == layout->code_type;
}

/* Of the code object that was read last. */
static __always_inline __u32 python_check(void *memory, const struct python_layout *layout,
					  struct python_walk *walk)
{
	__u64 name = python_field(walk, layout->code_name);
	__u64 file = python_field(walk, layout->code_file);
	__u64 check = raw_mix(0, python_field(walk, PYTHON_OBJECT_LENGTH));

	check = raw_mix(check, python_field(walk, layout->code_lines));
	check = raw_mix(check, (__u32)python_field(walk, layout->code_first_line));
	check = raw_mix(check, python_digest_string(memory, layout, walk, name));
	if (file != walk->file) {
		walk->file = file;
		walk->file_digest = python_digest_string(memory, layout, walk, file);
	}
	return raw_mix(check, walk->file_digest) >> 32;
}

enum python_step {
	PYTHON_END,
	PYTHON_FRAME, /* in walk->found */
	PYTHON_ENTRY, /* the frames so far run in the native one at walk->found.place */
	PYTHON_SKIP
};

/* Before 3.12, for the frame that was read last. */
static __always_inline __u64 python_place(void *memory, const struct python_layout *layout,
					  struct python_walk *walk)
{
	__u64 place = walk->cframe;

	if (layout->minor == 9)
		return RAW_PLACE_IN_TURN;
	/* In 3.11 the byte before the owner says whether it is the first of its native call. */
	if (layout->minor == 11 && !(__u8)python_field(walk, layout->frame_owner - 1))
		return RAW_PLACE_SAME;
	walk->cframe = python_word(memory, place + layout->cframe_previous);
	return place;
}

static __always_inline enum python_step
python_step(void *memory, const struct python_layout *layout, struct python_walk *walk)
{
	struct raw_managed_frame *found = &walk->found;
	__u64 frame = walk->frame;

	if (!frame)
		return PYTHON_END;
	*found = (struct raw_managed_frame){ .position = RAW_CODE_UNKNOWN };
	walk->frame = walk->globals = 0;
	if (!python_load(memory, walk, frame, layout->frame_size))
		return PYTHON_FRAME;
	walk->frame = python_field(walk, layout->frame_previous);
	if (layout->minor < 12) {
		walk->globals =
			layout->frame_globals ? python_field(walk, layout->frame_globals) : 0;
		found->place = python_place(memory, layout, walk);
	} else if ((__u8)python_field(walk, layout->frame_owner) >= PYTHON_FIRST_ENTRY_OWNER) {
		found->place = frame;
		return PYTHON_ENTRY;
	}

	/* From 3.14 its low bits are flags. */
	__u64 code = python_field(walk, layout->frame_code) & -8ULL;
	__u64 instruction = python_field(walk, layout->frame_instruction);

	if (!python_load_code(memory, layout, walk, code)) {
		walk->frame = 0; /* what it points at is as doubtful */
		return PYTHON_FRAME;
	}
	/* From 3.13 the interpreter puts a frame of its own under __init__. */
	if (layout->minor >= 13 &&
	    python_field(walk, layout->code_name) == python_field(walk, layout->code_file) &&
	    !(__u32)python_field(walk, layout->code_first_line))
		return PYTHON_SKIP;
	found->code = code;
	found->position = layout->minor > 10 ? instruction - code - layout->code_instructions
					     : instruction << (layout->minor == 10);
	found->check = python_check(memory, layout, walk);
	return PYTHON_FRAME;
}

/* Of a string that is too long, it takes the end. */
static __always_inline bool python_copy_text(void *memory, const struct python_layout *layout,
					     struct python_walk *walk, __u64 string,
					     struct python_text *text, __u8 *bytes,
					     const __u32 most)
{
	if (!python_load_string(memory, walk, string))
		return false;

	__u32 width = python_character_width(walk);
	__u64 whole = walk->string.length * width, size = at_most(whole, most);

	*text = (struct python_text){ .size = size, .width = width, .is_cut = size < whole };
	return width && read_user(memory, bytes, size,
				  python_characters(layout, walk, string) + whole - size);
}

/* Returns its size, or 0. */
static __always_inline __u64 python_describe_code(void *memory, const struct python_layout *layout,
						  struct python_walk *walk, __u64 code,
						  struct python_description *out)
{
	if (!python_load_code(memory, layout, walk, code))
		return 0;

	__u64 name = python_field(walk, layout->code_name);
	__u64 file = python_field(walk, layout->code_file);
	__u64 lines = python_field(walk, layout->code_lines);

	out->first_line = python_field(walk, layout->code_first_line);
	out->lines_address = lines + PYTHON_BYTES_DATA;
	out->lines_size = python_word(memory, lines + PYTHON_OBJECT_LENGTH);
	if (!python_copy_text(memory, layout, walk, name, &out->name_text, out->name,
			      PYTHON_NAME_BYTES) ||
	    !python_copy_text(memory, layout, walk, file, &out->file_text, out->file,
			      PYTHON_FILE_BYTES))
		return 0;

	__u64 size = at_most(out->lines_size, PYTHON_LINES_BYTES);

	return read_user(memory, out->lines, size, out->lines_address)
		       ? __builtin_offsetof(struct python_description, lines) + size
		       : 0;
}

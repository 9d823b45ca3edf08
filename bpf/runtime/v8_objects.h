/* Reads V8's objects. Shared by the BPF programs and the recorder, which each define read_user()
 * and at_most() first. */
#pragma once

#include "runtime/managed_records.h"
#include "runtime/v8_layout.h"

static __always_inline bool v8_is_pointer(__u64 word)
{
	return (word & 0xffff000000000007) == 1;
}

/* 0 if it cannot be read. */
static __always_inline __u64 v8_word(void *memory, __u64 address)
{
	__u64 word = 0;

	read_user(memory, &word, sizeof(word), address);
	return word;
}

static __always_inline __u64 v8_field(void *memory, __u64 object, __u64 offset)
{
	return v8_word(memory, object - 1 + offset);
}

static __always_inline __u32 v8_integer(void *memory, __u64 object, __u64 offset)
{
	return v8_field(memory, object, offset) >> 32;
}

static __always_inline __u32 v8_plain_field(void *memory, __u64 object, __u64 offset)
{
	return v8_field(memory, object, offset & ~7) >> (offset & 4) * 8;
}

enum {
	V8_NO_TYPE = 0xffff
};

/* An object that the collector is moving keeps its fields, but has its copy's address for a map. */
static __always_inline __u32 v8_read_type(void *memory, __u64 object)
{
	if (!v8_is_pointer(object))
		return V8_NO_TYPE;

	__u64 map = v8_field(memory, object, 0);

	if (!v8_is_pointer(map))
		map = v8_word(memory, map);
	return v8_is_pointer(map) ? (__u16)v8_plain_field(memory, map, V8_MAP_TYPE) : V8_NO_TYPE;
}

/* It calls v8_read_type(). In BPF that is one function, for the verifier's sake. */
static __always_inline __u32 v8_type(void *memory, __u64 object);

/* Tells functions apart wherever they lie: by the script's id, and the function's within it. */
static __always_inline __u32 v8_function_check(void *memory, const struct v8_layout *layout,
					       __u64 shared)
{
	__u64 script = v8_field(memory, shared, layout->shared_script);

	return raw_mix(raw_mix(0, v8_field(memory, script, V8_SCRIPT_ID)),
		       v8_plain_field(memory, shared, layout->shared_number)) >>
	       32;
}

/* 0 for a built-in function. */
static __always_inline __u64 v8_script(void *memory, const struct v8_layout *layout, __u64 shared)
{
	__u64 script = v8_field(memory, shared, layout->shared_script);

	if (v8_type(memory, script) == layout->debug_info_type)
		script = v8_field(memory, script, V8_DEBUG_INFO_SCRIPT);
	return v8_type(memory, script) == layout->script_type ? script : 0;
}

struct v8_optimised {
	__u64 code, deopt, shared;
	__u32 size, check;
};

static __always_inline __u32 v8_code_kind(void *memory, const struct v8_layout *layout, __u64 code)
{
	return v8_plain_field(memory, code, layout->code_flags) & 15;
}

/* False unless the stream holds an optimised function. */
static __always_inline bool v8_load_optimised(void *memory, const struct v8_layout *layout,
					      __u64 stream, struct v8_optimised *out)
{
	out->code =
		layout->stream_code ? v8_word(memory, stream + layout->stream_code) : stream + 1;
	out->deopt = v8_field(memory, out->code, layout->code_deopt);
	if (v8_type(memory, out->deopt) != layout->deopt_type ||
	    !v8_integer(memory, out->deopt, V8_ARRAY_LENGTH))
		return false;
	out->shared = v8_field(memory, out->deopt, layout->deopt_shared);
	if (layout->wrapper_shared)
		out->shared = v8_field(memory, out->shared, layout->wrapper_shared);
	out->size = v8_plain_field(memory, out->code, layout->code_size);
	/* The same function may be compiled to the same address again, with others inlined. */
	out->check = v8_function_check(memory, layout, out->shared) +
		     v8_integer(memory, out->deopt, layout->deopt_number);
	return v8_type(memory, out->shared) == layout->shared_type;
}

/* Pointers to a function's names, or 0. */
struct v8_scope {
	__u64 name, inferred_name;
	__u32 start; /* in its script's source */
};

/* Which fields a scope has, and so where they lie, follows from its flags. */
static __always_inline void v8_load_scope(void *memory, const struct v8_layout *layout, __u64 scope,
					  struct v8_scope *out)
{
	enum {
		NAMES_IN_TABLE_FROM = 75,
		TYPE_MASK = 15,
		HAS_CLASS_VARIABLE = 1 << 10,
		HAS_NAME = 3 << 12,
		HAS_INFERRED_NAME = 1 << 14
	};
	__u32 flags = v8_plain_field(memory, scope, layout->scope_flags);
	__u64 count = v8_integer(memory, scope, V8_SCOPE_VARIABLE_COUNT);
	__u64 at =
		layout->scope_variables + 8 * (count + (count < NAMES_IN_TABLE_FROM ? count : 1));

	at += layout->module_scope && (flags & TYPE_MASK) == layout->module_scope ? 8 : 0;
	at += flags & HAS_CLASS_VARIABLE ? 8 : 0;
	out->name = flags & HAS_NAME ? v8_field(memory, scope, at) : 0;
	at += flags & HAS_NAME ? 16 : 0;
	out->inferred_name = flags & HAS_INFERRED_NAME ? v8_field(memory, scope, at) : 0;
	at += flags & HAS_INFERRED_NAME ? 8 : 0;
	out->start = v8_integer(memory, scope, layout->scope_start ?: at);
}

enum {
	V8_STRING_LENGTH = 12,
	V8_PENDING_STRINGS = 32,
	V8_STRING_STEPS = 256,
};

/* 0 for what is no string. */
static __always_inline __u32 v8_string_length(void *memory, __u64 string)
{
	return v8_type(memory, string) < V8_STRING_TYPES_END
		       ? v8_plain_field(memory, string, V8_STRING_LENGTH)
		       : 0;
}

/* A string may be two others joined, a slice of one, or stand for one. */
struct v8_text_walk {
	__u64 pending[V8_PENDING_STRINGS]; /* the next is the last */
	__u64 count;
	__u32 skip, length; /* of the slice in hand, if its length is not 0 */
	/* The run of characters that was found last. */
	__u64 address, size;
	bool is_wide;
};

enum v8_text_step {
	V8_TEXT_END,
	V8_TEXT_FAILED,
	V8_TEXT_RUN,
	V8_TEXT_ON
};

static __always_inline void v8_text_push(struct v8_text_walk *text, __u64 string)
{
	text->pending[at_most(text->count, V8_PENDING_STRINGS - 1)] = string;
	text->count++;
}

static __always_inline enum v8_text_step v8_text_step(void *memory, struct v8_text_walk *text)
{
	enum {
		FORM_MASK = 7,
		PLAIN = 0,
		JOINED = 1,
		EXTERNAL = 2,
		SLICE = 3,
		IS_NARROW = 8,
		IS_UNCACHED = 16,
		FIRST = 16,
		SECOND = 24
	};

	if (!text->count || text->count > V8_PENDING_STRINGS)
		return text->count ? V8_TEXT_FAILED : V8_TEXT_END;

	text->count--;

	__u64 string = text->pending[at_most(text->count, V8_PENDING_STRINGS - 1)];
	__u32 type = v8_type(memory, string), form = type & FORM_MASK;
	__u32 length = text->length ?: v8_plain_field(memory, string, V8_STRING_LENGTH);
	__u64 second = v8_field(memory, string, SECOND);

	if (type >= V8_STRING_TYPES_END || (form == EXTERNAL && type & IS_UNCACHED) ||
	    (form == JOINED && text->length))
		return V8_TEXT_FAILED;
	if (form == PLAIN || form == EXTERNAL) {
		text->is_wide = !(type & IS_NARROW);
		text->address = (form == PLAIN ? string - 1 + FIRST : second) +
				((__u64)text->skip << text->is_wide);
		text->size = (__u64)length << text->is_wide;
		text->skip = text->length = 0;
		return V8_TEXT_RUN;
	}
	if (form == JOINED)
		v8_text_push(text, second);
	if (form == SLICE) {
		text->skip += second >> 32;
		text->length = length;
	}
	v8_text_push(text, v8_field(memory, string, FIRST));
	return V8_TEXT_ON;
}

struct v8_describing {
	struct v8_text_walk text;
	struct v8_scope scope;
	struct v8_origin origin;
	__u64 file; /* until its turn has come */
	__u64 size;
	bool is_at_file, is_whole;
};

/* False if it is no function. */
static __always_inline bool v8_describe_begin(void *memory, const struct v8_layout *layout,
					      struct v8_describing *at, __u64 shared)
{
	__u64 name = v8_field(memory, shared, layout->shared_name);
	__u64 script = v8_script(memory, layout, shared);

	at->text.count = at->text.skip = at->text.length = 0;
	at->size = at->origin.start = 0;
	at->is_at_file = at->is_whole = false;
	if (v8_type(memory, name) == layout->scope_type) {
		v8_load_scope(memory, layout, name, &at->scope);
		at->origin.start = at->scope.start + 1;
		name = v8_string_length(memory, at->scope.name) ? at->scope.name
								: at->scope.inferred_name;
	} else if (script && v8_type(memory, name) >= V8_STRING_TYPES_END) {
		return false;
	}
	if (v8_string_length(memory, name))
		v8_text_push(&at->text, name);
	at->file = script ? v8_field(memory, script, V8_SCRIPT_NAME) : 0;
	at->origin.source_length =
		script ? v8_string_length(memory, v8_field(memory, script, V8_SCRIPT_SOURCE)) : 0;
	return v8_type(memory, shared) == layout->shared_type;
}

/* Returns whether to go on. A text that is too long is cut. */
static __always_inline bool v8_describe_step(void *memory, struct v8_describing *at,
					     struct v8_description *out)
{
	enum v8_text_step step = v8_text_step(memory, &at->text);

	if (step == V8_TEXT_END && !at->is_at_file) {
		at->is_at_file = true;
		if (v8_string_length(memory, at->file))
			v8_text_push(&at->text, at->file);
		return true;
	}
	at->is_whole = step == V8_TEXT_END || at->size > V8_LAST_PIECE_AT;
	if (step != V8_TEXT_RUN || at->is_whole)
		return step == V8_TEXT_ON && !at->is_whole;

	struct v8_piece *piece = (void *)&out->pieces[at_most(at->size, V8_LAST_PIECE_AT)];
	__u64 size = at_most(at->text.size, V8_PIECE_BYTES);

	*piece = (struct v8_piece){ .size = size,
				    .is_wide = at->text.is_wide,
				    .is_file = at->is_at_file };
	at->size += sizeof(*piece) + (size + 1) / 2 * 2;
	return read_user(memory, piece + 1, size, at->text.address);
}

/* Its size, or 0 if it failed. */
static __always_inline __u64 v8_describe_end(const struct v8_describing *at,
					     struct v8_description *out)
{
	out->origin = at->origin;
	return at->is_whole ? sizeof(out->origin) + at->size : 0;
}

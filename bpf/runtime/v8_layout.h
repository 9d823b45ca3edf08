/* V8's objects, as its walker and its reader see them. Include the __uN types first.
 *
 * A pointer to an object is its address plus 1. A small integer lies in the upper half of a word.
 * Node.js neither compresses pointers nor has V8's sandbox. */
#pragma once

/* Offsets are in bytes. One that is 0 says that the version has no such field. */
struct v8_layout {
	__u64 own_code, own_code_size; /* V8's, with the interpreter and the other built-ins */
	__u16 first_function_type, last_function_type, first_context_type, last_context_type;
	__u16 shared_type, scope_type, script_type, debug_info_type, bytecode_type;
	__u16 code_type, stream_type, deopt_type, byte_array_type, trusted_byte_array_type;
	__u8 function_shared;
	/* A "shared" object is what all closures of one function have in common. */
	__u8 shared_name, shared_script, shared_number;
	__u8 scope_flags, scope_start, scope_variables, module_scope;
	__u8 bytecode_positions, bytecode_start;
	/* A "stream" holds machine code. Before V8 11 it is the code object itself. */
	__u8 stream_code, stream_start;
	__u8 code_deopt, code_positions, code_start, code_size, code_flags;
	/* In an optimised function's deoptimisation data. */
	__u8 deopt_literals, deopt_number, deopt_shared, deopt_inlinings, wrapper_shared;
	__u8 entry_has_fast_call;
};

/* The same in all versions. */
enum {
	V8_MAP_TYPE = 12,
	V8_ARRAY_LENGTH = 8,
	V8_ARRAY_ITEMS = 16,
	V8_SHARED_DATA = 8, /* its bytecode, or its baseline code */
	V8_SCRIPT_SOURCE = 8,
	V8_SCRIPT_NAME = 16,
	V8_SCRIPT_FIRST_LINE = 24,
	V8_SCRIPT_ID = 64,
	V8_DEBUG_INFO_SCRIPT = 24,
	V8_DEOPT_INLINED_COUNT = 24,
	V8_SCOPE_VARIABLE_COUNT = 24,
	V8_STRING_TYPES_END = 128,
};

/* A managed frame's code is a pointer to the shared object, or for optimised code the address of
 * its stream. Its position is an offset in the bytecode or the machine code. */
enum {
	V8_REGEXP_CODE = 8, /* stands for any compiled regular expression */
	V8_IN_BASELINE_CODE = 1U << 31,
	V8_HAS_INLINED_CALLS = 1U << 31, /* if it is optimised */
	V8_NO_POSITION = V8_IN_BASELINE_CODE - 1
};

/* Heads a part of a string in a description. */
struct v8_piece {
	__u16 size;
	__u8 is_wide, is_file;
};

enum {
	V8_PIECE_BYTES = 1024,
	V8_LAST_PIECE_AT = 2048
};

/* A dead function's pointers may lead to the objects of another. These tell its own from those. */
struct v8_origin {
	__u32 source_length; /* of its script */
	__u32 start;         /* in that source, from 1. 0 for none */
};

struct v8_description {
	struct v8_origin origin;
	__u8 pieces[V8_LAST_PIECE_AT + sizeof(struct v8_piece) + V8_PIECE_BYTES];
};

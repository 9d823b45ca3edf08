/* CPython's structures, as its walker and its reader see them. Include the __uN types first. */
#pragma once

/* Offsets are in bytes, and all lie below 8 * PYTHON_OBJECT_WORDS but for the wider ones. */
struct python_layout {
	__u64 interpreters; /* the address of the pointer to the first */
	__u64 code_type;
	__u64 code_start, code_end; /* of the interpreter's own machine code */
	__u64 gil;                  /* before 3.12; later each interpreter points at its own */
	__u32 interpreter_next, interpreter_threads, interpreter_gil;
	__u16 frame_locals, gil_size;
	__u8 minor;
	__u8 thread_next, thread_interpreter, thread_id, thread_size;
	/* From 3.10 to 3.12 each native call of the interpreter has a "C frame" on the stack. */
	__u8 thread_frame, thread_cframe, cframe_frame, cframe_previous;
	__u8 frame_previous, frame_code, frame_instruction, frame_owner, frame_size;
	__u8 frame_globals; /* before 3.11 */
	__u8 code_name, code_file, code_lines, code_first_line, code_instructions, code_size;
	__u8 ascii_text, other_text; /* where a string's characters begin */
};

enum {
	PYTHON_OBJECT_WORDS = 32,
	PYTHON_NAME_BYTES = 256,
	PYTHON_FILE_BYTES = 512,
	PYTHON_LINES_BYTES = 2560,
};

/* The same in all versions. */
enum {
	PYTHON_OBJECT_TYPE = 8,
	PYTHON_OBJECT_LENGTH = 16,
	PYTHON_BYTES_DATA = 32,
};

/* A string object's fields, from PYTHON_OBJECT_LENGTH on. */
struct python_string_head {
	__u64 length;
	__s64 hash; /* -1 until it is needed */
	__u32 state;
};

/* Characters of 1, 2 or 4 bytes each. */
struct python_text {
	__u16 size;
	__u8 width, is_cut;
};

struct python_description {
	__u64 lines_address, lines_size; /* of the whole table; `lines` may hold only its start */
	__u64 globals;                   /* of a frame that runs it, before 3.11; else 0 */
	__u32 first_line;
	struct python_text name_text, file_text;
	__u8 name[PYTHON_NAME_BYTES], file[PYTHON_FILE_BYTES];
	__u8 lines[PYTHON_LINES_BYTES];
};

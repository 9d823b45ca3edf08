#include "runtime/python/layout.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
	OLDEST = 9,
	FIRST_WITH_TABLE = 13,
	NEWEST = 14
};

/* `interpreters` and `gil` count from _PyRuntime. */
/* clang-format off */
static const struct python_layout fixed_layouts[FIRST_WITH_TABLE] = {
	[9] = { .interpreters = 32, .gil = 352, .interpreter_threads = 8,
		.thread_next = 8, .thread_interpreter = 16, .thread_id = 176, .thread_frame = 24,
		.frame_previous = 24, .frame_code = 32, .frame_instruction = 104, .frame_locals = 360,
		.frame_globals = 48,
		.code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,
		.ascii_text = 48 },
	[10] = { .interpreters = 32, .gil = 352, .interpreter_threads = 8,
		.thread_next = 8, .thread_interpreter = 16, .thread_id = 176, .thread_frame = 24,
		.thread_cframe = 48, .cframe_previous = 8,
		.frame_previous = 24, .frame_code = 32, .frame_instruction = 96, .frame_locals = 352,
		.frame_globals = 48,
		.code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,
		.ascii_text = 48 },
	[11] = { .interpreters = 40, .gil = 360, .interpreter_threads = 16,
		.thread_next = 8, .thread_interpreter = 16, .thread_id = 152,
		.thread_cframe = 56, .cframe_frame = 8, .cframe_previous = 16,
		.frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_owner = 69,
		.frame_locals = 72,
		.code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 72,
		.code_instructions = 184, .ascii_text = 48 },
	[12] = { .interpreters = 40, .interpreter_gil = 384, .interpreter_threads = 72,
		.thread_next = 8, .thread_interpreter = 16, .thread_id = 136,
		.thread_cframe = 56, .cframe_frame = 0, .cframe_previous = 8,
		.frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70,
		.frame_locals = 72,
		.code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 68,
		.code_instructions = 192, .ascii_text = 40 },
};
/* clang-format on */

/* The table's words, and where its sections begin, each with the size of its structure. */
enum {
	TABLE_WORDS = 81,
	TABLE_VERSION = 1,
	TABLE_FREE_THREADED = 2,
	TABLE_INTERPRETERS = 5,
	TABLE_INTERPRETER_NEXT = 8,
	TABLE_INTERPRETER_THREADS = 9,
};

static const struct table_places {
	uint8_t gil, thread, frame, code, ascii_size;
} table_places[NEWEST + 1] = { [13] = { 14, 19, 28, 34, 70 }, [14] = { 15, 22, 31, 39, 80 } };

/* Past what the walker reads, an offset stays too large. */
static uint8_t small(uint64_t offset)
{
	return MIN(offset, UINT8_MAX);
}

static bool read_table(const struct runtime_file *file, uint64_t runtime, unsigned minor,
		       struct python_layout *layout)
{
	const struct table_places *places = &table_places[minor];
	uint64_t table[TABLE_WORDS];

	if (!file->contents->read(file->contents, runtime, table, sizeof(table)) ||
	    memcmp(table, "xdebugpy", 8) != 0 || (table[TABLE_VERSION] >> 16 & 0xff) != minor ||
	    table[TABLE_FREE_THREADED])
		return false;

	const uint64_t *thread = &table[places->thread], *frame = &table[places->frame];
	const uint64_t *code = &table[places->code];

	*layout = (struct python_layout){
		.interpreters = table[TABLE_INTERPRETERS],
		.interpreter_next = table[TABLE_INTERPRETER_NEXT],
		.interpreter_threads = table[TABLE_INTERPRETER_THREADS],
		.interpreter_gil = table[places->gil],
		.thread_next = small(thread[2]),
		.thread_interpreter = small(thread[3]),
		.thread_frame = small(thread[4]),
		.thread_id = small(thread[5]),
		.frame_previous = small(frame[1]),
		.frame_code = small(frame[2]),
		.frame_instruction = small(frame[3]),
		.frame_locals = small(frame[4]),
		.frame_owner = small(frame[5]),
		.code_file = small(code[1]),
		.code_name = small(code[3]),
		.code_lines = small(code[4]),
		.code_first_line = small(code[5]),
		.code_instructions = small(code[9]),
		.ascii_text = small(table[places->ascii_size]),
	};
	return true;
}

/* The walker reads each structure up to its last field of interest. */
static bool measure(struct python_layout *layout)
{
	unsigned thread = MAX(MAX(layout->thread_next, layout->thread_interpreter),
			      MAX(layout->thread_id, layout->thread_frame));
	unsigned frame = MAX(MAX(layout->frame_previous, layout->frame_code),
			     MAX(layout->frame_instruction, layout->frame_owner));
	unsigned code = MAX(MAX(layout->code_name, layout->code_file),
			    MAX(layout->code_lines, layout->code_first_line));

	layout->thread_size = thread / 8 * 8 + 8;
	layout->frame_size = frame / 8 * 8 + 8;
	layout->code_size = code / 8 * 8 + 8;
	layout->other_text = layout->ascii_text + (layout->minor < 12 ? 24 : 16);
	return layout->thread_size && layout->frame_size && layout->code_size &&
	       layout->code_instructions < UINT8_MAX && layout->other_text > layout->ascii_text;
}

/* 0 for one before 3.9. The two before 3.11 are told by functions that came with them. */
static unsigned minor_version(const struct runtime_file *file)
{
	uint64_t address = file->symbol(file, "Py_Version", NULL);
	uint32_t version;

	if (address)
		return file->contents->read(file->contents, address, &version, sizeof(version)) &&
				       version >> 24 == 3
			       ? version >> 16 & 0xff
			       : 0;
	if (file->symbol(file, "PyModule_AddObjectRef", NULL))
		return 10;
	return file->symbol(file, "PyCMethod_New", NULL) ? 9 : 0;
}

enum attach_result python_layout_find(const struct runtime_file *file, struct python_layout *layout,
				      char *note, size_t note_size)
{
	uint64_t code_type = file->symbol(file, "PyCode_Type", NULL);

	if (!code_type)
		return ATTACH_NOT_HERE;

	uint64_t runtime = file->symbol(file, "_PyRuntime", NULL);
	unsigned minor = minor_version(file);
	bool is_known = runtime && minor >= OLDEST && minor <= NEWEST;

	if (is_known && minor < FIRST_WITH_TABLE)
		*layout = fixed_layouts[minor];
	else if (is_known)
		is_known = read_table(file, runtime, minor, layout);
	layout->minor = minor;
	if (!is_known || !measure(layout)) {
		snprintf(note, note_size,
			 "%.80s is not CPython 3.%d to 3.%d with a GIL, so its stacks show the "
			 "interpreter and not Python functions",
			 basename(file->path), OLDEST, NEWEST);
		return ATTACH_UNSUPPORTED;
	}
	layout->interpreters += runtime;
	layout->gil += layout->gil ? runtime : 0;
	/* Four words, and then two conditions with their mutexes. */
	layout->gil_size = 32 + 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t));
	layout->code_type = code_type;
	layout->code_start = file->code_start;
	layout->code_end = file->code_end;
	return ATTACH_DONE;
}

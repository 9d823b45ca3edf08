/* CPython's reader: the frames of waits that have not ended, and all names. The interpreter is in
 * the executable or in libpython. */
#include <stdlib.h>

#include "base/memory.h"
#include "runtime/python/layout.h"
#include "runtime/python/lines.h"
#include "runtime/python/names.h"
#include "runtime/python/objects.h"
#include "runtime/python/threads.h"

_Static_assert(sizeof(struct python_layout) <= sizeof(((struct raw_runtime *)0)->layout),
	       "it fits");
_Static_assert(sizeof(struct python_description) <= RAW_DESCRIPTION_MAX, "it fits");
_Static_assert((int)RAW_WALKER_PYTHON == RUNTIME_PYTHON, "the same number");

enum {
	LINES_BYTES_MOST = 1 << 20
};

static enum attach_result attach(const struct runtime_file *file, struct memory *memory,
				 struct attachment *attachment)
{
	struct python_layout *layout = (struct python_layout *)attachment->walker.layout;
	enum attach_result result =
		python_layout_find(file, layout, attachment->note, sizeof(attachment->note));

	(void)memory;
	if (result != ATTACH_DONE)
		return result;

	struct python *python = attachment->state = xcalloc(1, sizeof(*python));

	attachment->walker.walker = RAW_WALKER_PYTHON;
	python->layout = *layout;
	python->loop[0].start =
		file->symbol(file, "_PyEval_EvalFrameDefault", &python->loop[0].size);
	python->loop[1].start =
		file->symbol(file, "_PyEval_EvalFrameDefault.cold", &python->loop[1].size);
	python->function_type = file->symbol(file, "PyFunction_Type", NULL);
	python->coroutine_type = file->symbol(file, "PyCoro_Type", NULL);
	python->generator_type = file->symbol(file, "PyGen_Type", NULL);
	python->generator_step_type = file->symbol(file, "_PyAsyncGenASend_Type", NULL);
	return ATTACH_DONE;
}

static void detach(void *state)
{
	struct python *python = state;

	map_deinit(&python->threads);
	map_deinit(&python->globals);
	python_forget_methods(python);
	free(python);
}

static bool runs_frames(void *state, uint64_t address)
{
	const struct python *python = state;

	return address - python->loop[0].start < python->loop[0].size ||
	       address - python->loop[1].start < python->loop[1].size;
}

static bool has_interpreter_code(const struct python_layout *layout,
				 const struct managed_thread *thread)
{
	for (size_t i = 0; i < thread->frame_count; i++)
		if (thread->frames[i].address >= layout->code_start &&
		    thread->frames[i].address < layout->code_end)
			return true;
	return false;
}

static size_t walk_frames(void *state, struct memory *memory, const struct managed_thread *thread,
			  struct raw_managed_frame *frames)
{
	struct python *python = state;
	struct python_walk walk = { .thread_pointer = thread->thread_pointer };
	size_t count = 0;

	/* The frames are not on the stack, so a copy of that does not hold them. */
	if (!thread->is_waiting || !has_interpreter_code(&python->layout, thread) ||
	    !python_find_thread(python, memory, &walk))
		return 0;
	/* A walk's frames are described before the next begins. */
	map_deinit(&python->globals);
	for (int i = 0; i < PYTHON_WALK_STEPS && count < RAW_MANAGED_FRAMES_MAX; i++) {
		enum python_step step = python_step(memory, &python->layout, &walk);

		if (step == PYTHON_END)
			break;
		if (walk.globals && walk.found.code)
			map_put(&python->globals, walk.found.code, walk.globals);
		if (step == PYTHON_FRAME)
			frames[count++] = walk.found;
		else if (step == PYTHON_ENTRY && count && !frames[count - 1].place)
			frames[count - 1].place = walk.found.place;
	}
	if (count == RAW_MANAGED_FRAMES_MAX)
		frames[count - 1] = (struct raw_managed_frame){ .position = RAW_CODE_CUT };
	return count;
}

static size_t describe(void *state, struct memory *memory, const struct raw_managed_frame *frame,
		       void *bytes)
{
	const struct python *python = state;
	struct python_walk walk = { 0 };

	((struct python_description *)bytes)->globals = map_get(&python->globals, frame->code);
	return python_passes_check(python, memory, frame)
		       ? python_describe_code(memory, &python->layout, &walk, frame->code, bytes)
		       : 0;
}

static uint32_t line_of(const struct python *python, struct memory *memory,
			const struct raw_managed_frame *frame,
			const struct python_description *code, size_t bytes_at_hand)
{
	struct python_lines lines = { .minor = python->layout.minor,
				      .first_line = code->first_line,
				      .table = code->lines,
				      .size = bytes_at_hand };

	if (code->lines_size == bytes_at_hand)
		return python_line_at(&lines, (int32_t)frame->position);

	/* The last entry at hand may be cut, and 3.9's format does not show where it ends. */
	lines.size = bytes_at_hand > 8 && lines.minor > 9 ? bytes_at_hand - 8 : 0;
	while (lines.minor > 10 && lines.size && !(lines.table[lines.size] & 128))
		lines.size--;

	uint32_t line = lines.size ? python_line_at(&lines, (int32_t)frame->position) : 0;

	if (line || code->lines_size > LINES_BYTES_MOST)
		return line;

	AUTO_FREE uint8_t *table = xcalloc(1, code->lines_size + 1);

	lines.table = table;
	lines.size = code->lines_size;
	return memory->read(memory, code->lines_address, table, lines.size) &&
			       python_passes_check(python, memory, frame)
		       ? python_line_at(&lines, (int32_t)frame->position)
		       : 0;
}

static size_t locate(void *state, struct memory *memory, const struct raw_managed_frame *frame,
		     struct description description, struct managed_location *locations,
		     size_t capacity)
{
	struct python *python = state;
	const struct python_description *code = description.bytes;
	size_t fixed = offsetof(struct python_description, lines);

	if (!capacity || description.size < fixed ||
	    !python_text_decode(code->name_text, code->name, sizeof(code->name), python->name))
		return 0;
	if (!python_text_decode(code->file_text, code->file, sizeof(code->file), python->file))
		python->file[0] = '\0';
	if (code->globals)
		python_qualify_name(python, memory, frame, code->globals);
	*locations = (struct managed_location){
		.name = python->name,
		.file = python->file,
		.line = line_of(python, memory, frame, code, description.size - fixed),
		.traits = python_classify(python->name, python->file),
	};
	return 1;
}

static const struct runtime_reader reader = {
	.attach = attach,
	.detach = detach,
	.walk = walk_frames,
	.describe = describe,
	.locate = locate,
	.runs_frames = runs_frames,
	.thread_name = python_thread_name,
	.find_lock = python_find_lock,
	.lock_name = "GIL",
	.perf_map_prefix = "py::",
};

const struct runtime_info python_runtime = {
	.name = "python",
	.modules = (const char *const[]){ "python", "python[23]*", "libpython[23]*", NULL },
	.classify = python_classify_native,
	.owns_variable = python_owns_variable,
	.reader = &reader,
	.scheduler = "BaseEventLoop.",
};

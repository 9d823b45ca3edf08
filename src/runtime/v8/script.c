#include "runtime/v8/script.h"

#include "runtime/v8/objects.h"

enum {
	SOURCE_LENGTH_MOST = 32 << 20,
	LINES_MOST = 2 << 20,
	SCRIPT_OVERHEAD = 128
};

static void lines_destroy(struct v8_lines *lines)
{
	vec_deinit(&lines->starts);
	v8_classes_deinit(&lines->classes);
	free(lines);
}

void v8_scripts_deinit(struct v8_scripts *scripts)
{
	map_for_each(entry, &scripts->lines)
		lines_destroy(entry->pointer);
	map_deinit(&scripts->lines);
	vec_deinit(&scripts->unconfirmed);
	scripts->bytes = 0;
}

void v8_scripts_settle(struct v8_scripts *scripts, bool are_confirmed)
{
	vec_for_each(key, &scripts->unconfirmed) {
		struct v8_lines *lines = map_get_pointer(&scripts->lines, *key);

		if (are_confirmed) {
			scripts->bytes +=
				SCRIPT_OVERHEAD + lines->starts.capacity * sizeof(uint32_t) +
				lines->classes.marks.capacity * sizeof(struct v8_class_mark) +
				lines->classes.names.capacity;
		} else {
			map_remove(&scripts->lines, *key);
			lines_destroy(lines);
		}
	}
	scripts->unconfirmed.count = 0;
}

struct source_scan {
	struct v8_lines *lines;
	struct v8_class_scan *classes;
	uint32_t position, length;
	uint16_t previous;
};

static void scan_character(struct source_scan *scan, uint16_t character)
{
	enum {
		LINE_SEPARATOR = 0x2028,
		PARAGRAPH_SEPARATOR = 0x2029
	};

	scan->position++;
	v8_class_scan_add(scan->classes, character);
	if (character == '\n' && scan->previous == '\r')
		scan->lines->starts.count--;
	if (character == '\n' || character == '\r' || character == LINE_SEPARATOR ||
	    character == PARAGRAPH_SEPARATOR)
		vec_push(&scan->lines->starts, scan->position);
	scan->previous = character;
}

static bool scan_run(struct source_scan *scan, struct memory *memory,
		     const struct v8_text_walk *text)
{
	uint16_t buffer[2048];

	if (text->size >> text->is_wide > scan->length - scan->position)
		return false;
	for (uint64_t done = 0, size; done < text->size; done += size) {
		size = MIN(text->size - done, sizeof(buffer));
		if (scan->lines->starts.count > LINES_MOST ||
		    !read_user(memory, buffer, size, text->address + done))
			return false;
		for (size_t i = 0; i < size >> text->is_wide; i++)
			scan_character(scan, text->is_wide ? buffer[i] : ((uint8_t *)buffer)[i]);
	}
	return true;
}

static bool scan_source(struct source_scan *scan, struct memory *memory, uint64_t source)
{
	struct v8_text_walk text = { .pending = { source }, .count = 1 };

	for (int i = 0; i < V8_STRING_STEPS; i++) {
		enum v8_text_step step = v8_text_step(memory, &text);

		if (step == V8_TEXT_END)
			return scan->position == scan->length;
		if (step == V8_TEXT_FAILED ||
		    (step == V8_TEXT_RUN && !scan_run(scan, memory, &text)))
			return false;
	}
	return false;
}

const struct v8_lines *v8_scripts_lines(struct v8_scripts *scripts, struct memory *memory,
					uint64_t script, const char *file, uint32_t length)
{
	uint64_t source = v8_field(memory, script, V8_SCRIPT_SOURCE);
	/* Each worker thread counts its scripts from 1. */
	uint64_t key = hash_mix(hash_string(file),
				key_of_two(v8_integer(memory, script, V8_SCRIPT_ID), length));
	struct v8_lines *lines = map_get_pointer(&scripts->lines, key);

	if (!length || length > SOURCE_LENGTH_MOST)
		return NULL;
	if (!lines) {
		if (v8_string_length(memory, source) != length)
			return NULL;
		lines = xcalloc(1, sizeof(*lines));

		struct source_scan scan = { .lines = lines,
					    .classes = v8_class_scan_create(),
					    .length = length };

		lines->is_whole = scan_source(&scan, memory, source);
		lines->classes = v8_class_scan_finish(scan.classes);
		lines->first = (int32_t)v8_integer(memory, script, V8_SCRIPT_FIRST_LINE);
		map_put_pointer(&scripts->lines, key, lines);
		vec_push(&scripts->unconfirmed, key);
	}
	return lines->is_whole ? lines : NULL;
}

uint32_t v8_line_at(const struct v8_lines *lines, uint32_t position)
{
	if (!lines)
		return 0;

	int64_t line =
		(int64_t)FIRST_WHERE(start, &lines->starts, *start > position) + lines->first + 1;

	return MAX(line, 0);
}

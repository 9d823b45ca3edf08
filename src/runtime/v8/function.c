#include "runtime/v8/function.h"

#include "base/text.h"
#include "runtime/v8/objects.h"

size_t v8_function_describe(const struct v8_layout *layout, struct memory *memory, uint64_t shared,
			    void *bytes)
{
	struct v8_describing at;

	if (!v8_describe_begin(memory, layout, &at, shared))
		return 0;
	for (int i = 0; i < V8_STRING_STEPS && v8_describe_step(memory, &at, bytes); i++)
		;
	return v8_describe_end(&at, bytes);
}

/* Strings are in Latin-1 or UTF-16. */
static char *put_piece(char *out, struct v8_piece piece, const uint8_t *bytes)
{
	enum {
		HIGH = 0xd800,
		LOW = 0xdc00,
		REPLACEMENT = 0xfffd
	};
	uint16_t units[V8_PIECE_BYTES + 1] = { 0 };
	size_t count = piece.is_wide ? piece.size / 2 : piece.size;

	for (size_t i = 0; i < count; i++)
		units[i] = piece.is_wide ? bytes[2 * i] | bytes[2 * i + 1] << 8 : bytes[i];
	for (size_t i = 0; i < count; i++) {
		uint32_t character = units[i];

		if ((character & 0xfc00) == HIGH && (units[i + 1] & 0xfc00) == LOW)
			character = 0x10000 + ((character - HIGH) << 10 | (units[++i] - LOW));
		else if (!character || (character & 0xf800) == HIGH)
			character = REPLACEMENT;
		out = text_put_utf8(out, character);
	}
	return out;
}

static char *text_of(struct description description, bool is_file)
{
	char text[3 * RAW_DESCRIPTION_MAX + 1], *end = text;
	const uint8_t *bytes = description.bytes;
	size_t size = MIN(description.size, RAW_DESCRIPTION_MAX);
	struct v8_piece piece;

	for (size_t at = sizeof(struct v8_origin); at + sizeof(piece) <= size;
	     at += (piece.size + 1) / 2 * 2) {
		memcpy(&piece, bytes + at, sizeof(piece));
		at += sizeof(piece);
		if (piece.size > MIN(size - at, V8_PIECE_BYTES))
			break;
		if (piece.is_file == is_file)
			end = put_piece(end, piece, bytes + at);
	}
	*end = '\0';
	return xstrdup(text);
}

static enum layer layer_of(const char *file)
{
	if (!*file || STARTS_WITH_ANY(file, "node:"))
		return LAYER_RUNTIME;
	if (CONTAINS_ANY(file, "/node_modules/", "/usr/share/nodejs/", "/usr/lib/nodejs/"))
		return LAYER_LIBRARY;
	return LAYER_APPLICATION;
}

/* Callbacks are much of a program, and only their place tells them apart. */
static char *anonymous_name(const struct v8_function *function)
{
	const char *file =
		function->layer == LAYER_RUNTIME ? function->file : basename(function->file);

	if (!*file)
		return xstrdup("(anonymous)");
	return function->first_line ? xasprintf("(anonymous %s:%u)", file, function->first_line)
				    : xasprintf("(anonymous %s)", file);
}

/* A constructor has its class's name already. */
static void add_class(struct v8_function *function, uint32_t start)
{
	const char *class = function->lines ? v8_class_at(&function->lines->classes, start) : NULL;

	if (!class || !*function->name || !strcmp(class, function->name))
		return;

	AUTO_FREE char *method = function->name;

	function->name = xasprintf("%s.%s", class, method);
}

bool v8_function_init(struct v8_function *function, const struct v8_layout *layout,
		      struct v8_scripts *scripts, struct memory *memory, uint64_t shared,
		      struct description description)
{
	uint64_t script = shared ? v8_script(memory, layout, shared) : 0;
	struct v8_origin origin = { 0 };

	*function = (struct v8_function){ .name = text_of(description, false),
					  .file = text_of(description, true) };
	function->layer = layer_of(function->file);
	if (description.size >= sizeof(origin))
		memcpy(&origin, description.bytes, sizeof(origin));
	if (script)
		function->lines = v8_scripts_lines(scripts, memory, script, function->file,
						   origin.source_length);
	if (origin.start) {
		function->start = origin.start;
		function->first_line = v8_line_at(function->lines, origin.start - 1);
		add_class(function, origin.start - 1);
	}
	if (!*function->name) {
		free(function->name);
		function->name = anonymous_name(function);
	}
	return description.size;
}

void v8_function_deinit(struct v8_function *function)
{
	free(function->name);
	free(function->file);
}

#include "output/json.h"

#include <math.h>

#include "base/memory.h"
#include "base/text.h"

static inline void put(struct json *json, char c)
{
	write_buffer_char(&json->buffer, json->out, c);
}

static bool is_plain(unsigned char c)
{
	static const bool plain[256] = { [' ' ... '!'] = true,
					 ['#' ... ';'] = true,
					 ['=' ... '['] = true,
					 [']' ... '~'] = true };

	return plain[c];
}

static void put_escaped(struct json *json, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);

	for (const char *c = printable; *c; c++) {
		/* These two would end a <script> element, or open a comment in it. */
		if (*c == '<' && (c[1] == '/' || c[1] == '!')) {
			write_buffer_text(&json->buffer, json->out, "\\u003c");
			continue;
		}
		if (*c == '"' || *c == '\\')
			put(json, '\\');
		put(json, *c);
	}
}

/* Most text is short and plain, and is copied as it is checked. Returns what is left of it. */
static inline const char *put_plain(struct json *json, const char *text)
{
	struct write_buffer *buffer = &json->buffer;
	char *next = buffer->bytes + buffer->used;
	const char *end = buffer->bytes + sizeof(buffer->bytes);

	for (char c; next < end && is_plain((unsigned char)(c = *text)); text++)
		*next++ = c;
	buffer->used = next - buffer->bytes;
	return text;
}

static inline void put_text(struct json *json, const char *text)
{
	text = put_plain(json, text);
	if (*text)
		put_escaped(json, text);
}

void json_put_key(struct json *json, const char *key)
{
	if (json->needs_comma)
		put(json, ',');
	if (key) {
		put(json, '"');
		put_text(json, key);
		write_buffer_text(&json->buffer, json->out, "\":");
	}
}

static inline void end_call(struct json *json)
{
	if (!json->lazy || !json->depth)
		write_buffer_flush(&json->buffer, json->out);
}

static inline void end_value(struct json *json)
{
	json->needs_comma = json->depth > 0;
	if (!json->depth)
		put(json, '\n');
	end_call(json);
}

void json_put_opening(struct json *json, char bracket)
{
	put(json, bracket);
	json->depth++;
	json->needs_comma = false;
	end_call(json);
}

static void close_container(struct json *json, char bracket)
{
	put(json, bracket);
	json->depth--;
	end_value(json);
}

void json_put_literal(struct json *json, const char *literal, size_t length)
{
	write_buffer_bytes(&json->buffer, json->out, literal, length);
	end_value(json);
}

void json_end_object(struct json *json)
{
	close_container(json, '}');
}

void json_end_array(struct json *json)
{
	close_container(json, ']');
}

void json_put_string(struct json *json, const char *value)
{
	put(json, '"');
	put_text(json, value);
	put(json, '"');
	end_value(json);
}

void json_put_uint(struct json *json, uint64_t value)
{
	write_buffer_number(&json->buffer, json->out, value, 0, ' ');
	end_value(json);
}

void json_put_int(struct json *json, int64_t value)
{
	if (value < 0)
		put(json, '-');
	json_put_uint(json, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* Times are whole millionths of their unit. Writes those as "%.15g" does, ten times as fast. */
static bool put_millionths(struct json *json, double value)
{
	enum {
		MILLION = 1000000
	};

	if (!(value >= 1e-4 && value < 1e9))
		return false;

	uint64_t millionths = llrint(value * MILLION), fraction = millionths % MILLION;
	size_t places = 6;

	if ((double)millionths / MILLION != value)
		return false;
	write_buffer_number(&json->buffer, json->out, millionths / MILLION, 0, ' ');
	if (!fraction)
		return true;
	for (; fraction % 10 == 0; fraction /= 10)
		places--;
	put(json, '.');
	write_buffer_number(&json->buffer, json->out, fraction, places, '0');
	return true;
}

void json_put_double(struct json *json, double value)
{
	if (!put_millionths(json, value)) {
		char text[32];

		snprintf(text, sizeof(text), "%.15g", value);
		write_buffer_text(&json->buffer, json->out, isfinite(value) ? text : "null");
	}
	end_value(json);
}

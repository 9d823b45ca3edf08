/* Streams JSON, since a timeline does not fit in memory as a tree. `key` is NULL in an array and
 * at the top. Strings go through text_printable(), and never contain "</" or "<!" as such. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "output/write_buffer.h"

/* Start with { .out = stream }. Each top-level value ends its line. */
struct json {
	FILE *out;
	unsigned depth;
	bool needs_comma;
	/* Faster: the stream is up to date only between top-level values, not after each call. */
	bool lazy;
	struct write_buffer buffer;
};

/* The comma and key, and the value that follows them, for the functions below. */
void json_put_key(struct json *json, const char *key);
void json_put_opening(struct json *json, char bracket);
void json_put_string(struct json *json, const char *value);
void json_put_uint(struct json *json, uint64_t value);
void json_put_int(struct json *json, int64_t value);
void json_put_double(struct json *json, double value);
void json_put_literal(struct json *json, const char *literal, size_t length);

#define JSON_INLINE static inline __attribute__((always_inline))

/* Keys are most of the output, and nearly all are literals, which the compiler can check. */
JSON_INLINE void json_key(struct json *json, const char *key)
{
	const char *text = key ?: "";
	bool plain = !text[strspn(text, "abcdefghijklmnopqrstuvwxyz_")];

	if (!__builtin_constant_p(plain) || !plain) {
		json_put_key(json, key);
		return;
	}
	if (json->needs_comma)
		write_buffer_char(&json->buffer, json->out, ',');
	if (key) {
		write_buffer_char(&json->buffer, json->out, '"');
		write_buffer_text(&json->buffer, json->out, text);
		write_buffer_text(&json->buffer, json->out, "\":");
	}
}

JSON_INLINE void json_begin_object(struct json *json, const char *key)
{
	json_key(json, key);
	json_put_opening(json, '{');
}

JSON_INLINE void json_begin_array(struct json *json, const char *key)
{
	json_key(json, key);
	json_put_opening(json, '[');
}

JSON_INLINE void json_string(struct json *json, const char *key, const char *value)
{
	json_key(json, key);
	json_put_string(json, value);
}

JSON_INLINE void json_uint(struct json *json, const char *key, uint64_t value)
{
	json_key(json, key);
	json_put_uint(json, value);
}

JSON_INLINE void json_int(struct json *json, const char *key, int64_t value)
{
	json_key(json, key);
	json_put_int(json, value);
}

JSON_INLINE void json_double(struct json *json, const char *key, double value)
{
	json_key(json, key);
	json_put_double(json, value);
}

/* A value that is JSON already. */
JSON_INLINE void json_literal(struct json *json, const char *key, const char *literal)
{
	json_key(json, key);
	json_put_literal(json, literal, strlen(literal));
}

JSON_INLINE void json_bool(struct json *json, const char *key, bool value)
{
	json_literal(json, key, value ? "true" : "false");
}

JSON_INLINE void json_null(struct json *json, const char *key)
{
	json_literal(json, key, "null");
}

void json_end_object(struct json *json);
void json_end_array(struct json *json);

/* Gathers small pieces of text for one call of stdio, which costs more than a piece does. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
	WRITE_BUFFER_DIGITS_MAX = 20
};

/* A zeroed one is empty. */
struct write_buffer {
	size_t used;
	char bytes[1024];
};

static inline void write_buffer_flush(struct write_buffer *buffer, FILE *out)
{
	fwrite_unlocked(buffer->bytes, 1, buffer->used, out);
	buffer->used = 0;
}

static inline __attribute__((always_inline)) void
write_buffer_bytes(struct write_buffer *buffer, FILE *out, const char *bytes, size_t size)
{
	if (size > sizeof(buffer->bytes) - buffer->used) {
		write_buffer_flush(buffer, out);
		fwrite_unlocked(bytes, 1, size, out);
		return;
	}
	memcpy(buffer->bytes + buffer->used, bytes, size);
	buffer->used += size;
}

static inline __attribute__((always_inline)) void write_buffer_char(struct write_buffer *buffer,
								    FILE *out, char c)
{
	write_buffer_bytes(buffer, out, &c, 1);
}

static inline __attribute__((always_inline)) void write_buffer_text(struct write_buffer *buffer,
								    FILE *out, const char *text)
{
	write_buffer_bytes(buffer, out, text, strlen(text));
}

static inline size_t count_digits(uint64_t value)
{
	static const uint64_t powers[] = { 0,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,
					   1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13,
					   1e14, 1e15, 1e16, 1e17, 1e18, 1e19 };
	/* 1233 / 4096 is just over log10(2). */
	size_t estimate = (64 - __builtin_clzll(value | 1)) * 1233 >> 12;

	return estimate + (value >= powers[estimate]);
}

/* Padded on the left to `width`, which is at most WRITE_BUFFER_DIGITS_MAX. */
static inline void write_buffer_number(struct write_buffer *buffer, FILE *out, uint64_t value,
				       size_t width, char padding)
{
#define DECADE(d) d "0" d "1" d "2" d "3" d "4" d "5" d "6" d "7" d "8" d "9"
	static const char pairs[] = DECADE("0") DECADE("1") DECADE("2") DECADE("3") DECADE("4")
		DECADE("5") DECADE("6") DECADE("7") DECADE("8") DECADE("9");
#undef DECADE
	size_t digits = count_digits(value);

	if (sizeof(buffer->bytes) - buffer->used < WRITE_BUFFER_DIGITS_MAX)
		write_buffer_flush(buffer, out);
	if (width)
		memset(buffer->bytes + buffer->used, padding, WRITE_BUFFER_DIGITS_MAX);
	buffer->used += digits > width ? digits : width;

	char *end = buffer->bytes + buffer->used;

	for (; value >= 100; value /= 100)
		memcpy(end -= 2, pairs + value % 100 * 2, 2);
	if (value >= 10)
		memcpy(end - 2, pairs + value * 2, 2);
	else
		end[-1] = (char)('0' + value);
}

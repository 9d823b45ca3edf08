/* Numbers from a JVM's memory, and from copies of it. What cannot be read is 0. */
#pragma once

#include <string.h>

#include "runtime/reader.h"

static inline bool read_user(void *memory, void *bytes, size_t size, uint64_t address)
{
	struct memory *from = memory;

	return from->read(from, address, bytes, size);
}

static inline uint64_t read_number(struct memory *memory, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return read_user(memory, &number, size, address) ? number : 0;
}

static inline uint64_t read_u64(struct memory *memory, uint64_t address)
{
	return read_number(memory, address, sizeof(uint64_t));
}

static inline uint32_t read_u32(struct memory *memory, uint64_t address)
{
	return read_number(memory, address, sizeof(uint32_t));
}

static inline uint16_t read_u16(struct memory *memory, uint64_t address)
{
	return read_number(memory, address, sizeof(uint16_t));
}

/* A C string, cut to fit. */
static inline const char *read_text(struct memory *memory, uint64_t address, char *text,
				    size_t size)
{
	enum {
		STEP = 64 /* divides a page, so that no read runs into a missing one */
	};
	size_t used = 0;

	while (used < size - 1 && !memchr(text, '\0', used)) {
		size_t step = STEP - (address + used) % STEP;

		step = step < size - 1 - used ? step : size - 1 - used;
		if (!read_user(memory, text + used, step, address + used))
			break;
		used += step;
	}
	text[used] = '\0';
	return text;
}

struct copy {
	uint8_t *bytes;
	size_t size;
};

static inline uint64_t copy_number(struct copy copy, uint64_t offset, size_t size)
{
	uint64_t number = 0;

	if (offset <= copy.size && size <= copy.size - offset)
		memcpy(&number, copy.bytes + offset, size);
	return number;
}

/* HotSpot's compressed tables. */
struct stream {
	struct copy copy;
	size_t at;
	bool avoids_zero; /* since version 20, each byte of a number is one higher */
};

static inline bool stream_has_ended(const struct stream *stream)
{
	return stream->at >= stream->copy.size;
}

static inline uint8_t stream_byte(struct stream *stream)
{
	return copy_number(stream->copy, stream->at++, 1);
}

/* Up to five digits of six bits, lowest first. A byte under 192 is the last. */
static inline uint32_t stream_number(struct stream *stream)
{
	uint32_t number = 0, byte = UINT8_MAX;

	for (int digit = 0; digit < 5 && byte >= 192; digit++) {
		byte = stream_byte(stream);
		number += (byte - stream->avoids_zero) << 6 * digit;
	}
	return number;
}

#define jvm_at_most(value, limit) ((value) < (limit) ? (value) : (limit))
#include "runtime/jvm_shared.h"

/* Bounded views of untrusted, little-endian bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"

struct bytes {
	const uint8_t *data;
	size_t size;
};

#define BYTES_OF(value) ((struct bytes){ (const uint8_t *)&(value), sizeof(value) })

/* Empty past the end. */
static inline struct bytes bytes_from(struct bytes bytes, uint64_t offset)
{
	if (offset >= bytes.size)
		return (struct bytes){ 0 };
	return (struct bytes){ bytes.data + offset, bytes.size - offset };
}

/* Shorter than `size` if the bytes end first. */
static inline struct bytes bytes_slice(struct bytes bytes, uint64_t offset, uint64_t size)
{
	bytes = bytes_from(bytes, offset);
	if (bytes.size > size)
		bytes.size = size;
	return bytes;
}

/* An unsigned number of up to 8 bytes; 0 past the end. */
static inline uint64_t bytes_number(struct bytes bytes, uint64_t offset, size_t width)
{
	uint64_t value = 0;

	if (offset < bytes.size && width <= bytes.size - offset)
		memcpy(&value, bytes.data + offset, width);
	return value;
}

static inline bool bytes_match(struct bytes bytes, uint64_t offset, const void *wanted, size_t size)
{
	return offset < bytes.size && size <= bytes.size - offset &&
	       memcmp(bytes.data + offset, wanted, size) == 0;
}

#define BYTES_MATCH(bytes, offset, literal) bytes_match(bytes, offset, literal, sizeof(literal) - 1)

enum {
	NAME_LENGTH_LIMIT = 4096
};

/* A copy of the string at an offset, cut at NAME_LENGTH_LIMIT; "" past the end. */
static inline char *bytes_string(struct bytes bytes, uint64_t offset)
{
	bytes = bytes_slice(bytes, offset, NAME_LENGTH_LIMIT);
	return bytes.size ? xstrndup((const char *)bytes.data, bytes.size) : xstrdup("");
}

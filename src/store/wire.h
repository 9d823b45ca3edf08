/* Numbers as bytes. Inline, since every event passes through here. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

typedef VEC(uint8_t) byte_vec;

enum {
	VARINT_BYTES_MAX = 10,
	VALUES_MAX = 64, /* of one entry: the bits of its mask */
	VALUES_BYTES_MAX = (VALUES_MAX + 1) * VARINT_BYTES_MAX,
};

struct cursor {
	const uint8_t *at, *end;
};

static inline void wire_append(byte_vec *out, const void *bytes, size_t size)
{
	if (!size)
		return;
	vec_reserve(out, out->count + size);
	memcpy(out->items + out->count, bytes, size);
	out->count += size;
}

static inline void wire_put_u32(uint8_t *at, uint32_t value)
{
	for (int i = 0; i < 4; i++)
		at[i] = (uint8_t)(value >> (8 * i));
}

static inline uint32_t wire_get_u32(const uint8_t *at)
{
	return at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24;
}

/* Makes a small difference of either sign a small number. */
static inline uint64_t wire_zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t wire_unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

static inline uint8_t *wire_put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

static inline __attribute__((always_inline)) bool wire_get_varint(struct cursor *cursor,
								  uint64_t *value)
{
	const uint8_t *at = cursor->at;
	uint64_t sum = 0;

#pragma GCC unroll 10
	for (unsigned shift = 0; shift < 64; shift += 7) {
		if (at == cursor->end)
			break;

		uint8_t byte = *at++;

		sum |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80) {
			cursor->at = at;
			*value = sum;
			return shift < 63 || byte <= 1;
		}
	}
	cursor->at = at;
	return false;
}

/* A mask of the values that are not 0, then those. */
static inline uint8_t *wire_put_values(uint8_t *at, const uint64_t *values, unsigned count)
{
	uint64_t mask = 0;

	for (unsigned i = 0; i < count; i++)
		mask |= (uint64_t)(values[i] != 0) << i;
	at = wire_put_varint(at, mask);
	for (; mask; mask &= mask - 1)
		at = wire_put_varint(at, values[__builtin_ctzll(mask)]);
	return at;
}

/* Values past `count` are a later release's, and are left unread. */
static inline bool wire_get_values(struct cursor cursor, uint64_t *values, unsigned count)
{
	uint64_t mask;

	memset(values, 0, count * sizeof(*values));
	if (!wire_get_varint(&cursor, &mask))
		return false;
	if (count < VALUES_MAX)
		mask &= (UINT64_C(1) << count) - 1;
	for (; mask; mask &= mask - 1) {
		if (!wire_get_varint(&cursor, &values[__builtin_ctzll(mask)]))
			return false;
	}
	return true;
}

/* The same for a constant count. Each value gets its own code, so the processor learns its usual
 * length. */
static inline __attribute__((always_inline)) bool
wire_get_values_unrolled(struct cursor cursor, uint64_t *values, unsigned count)
{
	uint64_t mask = 0;
	bool whole = wire_get_varint(&cursor, &mask);

#pragma GCC unroll 32
	for (unsigned i = 0; i < count; i++) {
		values[i] = 0;
		if (mask >> i & 1)
			whole &= wire_get_varint(&cursor, &values[i]);
	}
	return whole;
}

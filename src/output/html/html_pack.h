/* Numbers packed for the page, which web/model/packed.js reads: a million waits as JSON would take
 * it several seconds to parse. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

/* Seven bits a byte, the lowest first. A zeroed one is empty. */
typedef VEC(uint8_t) html_pack;

enum {
	PACK_LONGEST_NUMBER = 10
};

static inline void pack_number(html_pack *pack, uint64_t number)
{
	vec_reserve(pack, pack->count + PACK_LONGEST_NUMBER);
	for (; number >= 0x80; number >>= 7)
		pack->items[pack->count++] = (number & 0x7f) | 0x80;
	pack->items[pack->count++] = number;
}

static inline void pack_append(html_pack *pack, const html_pack *more)
{
	if (!more->count)
		return;
	vec_reserve(pack, pack->count + more->count);
	memcpy(pack->items + pack->count, more->items, more->count);
	pack->count += more->count;
}

#define pack_numbers(pack, ...)                                                                    \
	do {                                                                                       \
		const uint64_t numbers_[] = { __VA_ARGS__ };                                       \
		for (size_t i_ = 0; i_ < ARRAY_SIZE(numbers_); i_++)                               \
			pack_number(pack, numbers_[i_]);                                           \
	} while (0)

/* Numbers packed for the page, which web/packed.js reads: a million waits as JSON would take it
 * several seconds to parse. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "base/vec.h"

/* Seven bits a byte, the lowest first. A zeroed one is empty. */
typedef VEC(uint8_t) html_pack;

void pack_number(html_pack *pack, uint64_t number);
void pack_append(html_pack *pack, const html_pack *more);

#define pack_numbers(pack, ...)                                                                    \
	do {                                                                                       \
		const uint64_t numbers_[] = { __VA_ARGS__ };                                       \
		for (size_t i_ = 0; i_ < ARRAY_SIZE(numbers_); i_++)                               \
			pack_number(pack, numbers_[i_]);                                           \
	} while (0)

/* Deflated and in base 64. The caller frees *text. */
MUST_CHECK struct error *pack_to_text(const html_pack *pack, char **text);

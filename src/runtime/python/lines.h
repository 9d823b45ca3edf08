/* A code object's table of lines, which has had three formats. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct python_lines {
	unsigned minor; /* of the version */
	uint32_t first_line;
	const uint8_t *table;
	size_t size;
};

/* Of the instruction at that offset in bytes, which is negative before the first. 0 if it has none
 * or lies past the table. */
uint32_t python_line_at(const struct python_lines *lines, int32_t offset);

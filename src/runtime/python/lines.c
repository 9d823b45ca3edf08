#include "runtime/python/lines.h"

#include <stdbool.h>

/* 3.9: pairs of how far on the next line begins, and by how much its number differs. */
static int64_t line_by_starts(const struct python_lines *lines, int64_t offset)
{
	int64_t line = lines->first_line;

	for (size_t i = 0; i + 1 < lines->size && (offset -= lines->table[i]) >= 0; i += 2)
		line += (int8_t)lines->table[i + 1];
	return line;
}

/* 3.10: pairs of a range's length, and by how much its line differs. */
static int64_t line_by_ranges(const struct python_lines *lines, int64_t offset)
{
	int64_t line = lines->first_line;

	for (size_t i = 0; i + 1 < lines->size; i += 2) {
		int8_t change = (int8_t)lines->table[i + 1];

		line += change == INT8_MIN ? 0 : change;
		if ((offset -= lines->table[i]) < 0)
			return change == INT8_MIN ? 0 : line;
	}
	return 0;
}

/* Six bits a byte, the lowest first, of which the very lowest is the sign. */
static int64_t signed_number(const struct python_lines *lines, size_t at)
{
	uint64_t bits = 0;

	for (unsigned shift = 0; at < lines->size && shift < 36; at++, shift += 6) {
		bits |= (uint64_t)(lines->table[at] & 63) << shift;
		if (!(lines->table[at] & 64))
			break;
	}
	return bits & 1 ? -(int64_t)(bits >> 1) : (int64_t)(bits >> 1);
}

/* From 3.11: entries whose first byte has the top bit, a form, and a count of instructions. */
static int64_t line_by_locations(const struct python_lines *lines, int64_t offset)
{
	enum {
		FORM_SAME_LINE = 10,
		FORM_WITH_NUMBER = 13,
		FORM_NO_LINE = 15
	};
	int64_t line = lines->first_line;

	for (size_t i = 0; i < lines->size; i++) {
		unsigned first = lines->table[i], form = first >> 3 & 15;

		if (!(first & 128))
			continue;
		if (form >= FORM_WITH_NUMBER && form != FORM_NO_LINE)
			line += signed_number(lines, i + 1);
		else if (form > FORM_SAME_LINE && form < FORM_WITH_NUMBER)
			line += form - FORM_SAME_LINE;
		if ((offset -= 2 * ((int64_t)(first & 7) + 1)) < 0)
			return form == FORM_NO_LINE ? 0 : line;
	}
	return 0;
}

uint32_t python_line_at(const struct python_lines *lines, int32_t offset)
{
	if (offset < 0)
		return lines->first_line;

	int64_t line = lines->minor == 9    ? line_by_starts(lines, offset)
		       : lines->minor == 10 ? line_by_ranges(lines, offset)
					    : line_by_locations(lines, offset);

	return line > 0 && line <= INT32_MAX ? line : 0;
}

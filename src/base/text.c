#include "base/text.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

static bool is_printable(uint32_t code)
{
	return code >= 0x20 && !(code >= 0x7f && code < 0xa0) &&
	       !(code >= 0x2028 && code <= 0x202e) && !(code >= 0x2066 && code <= 0x2069) &&
	       !(code >= 0xd800 && code <= 0xdfff) && code != 0xfffe && code != 0xffff &&
	       code <= 0x10ffff;
}

/* The length of the printable character that text starts with, or 0. */
static size_t printable_length(const unsigned char *text)
{
	static const uint32_t least_code[] = { 0, 0, 0x80, 0x800, 0x10000 };

	if (text[0] < 0x80)
		return is_printable(text[0]);
	if (text[0] < 0xc0 || text[0] >= 0xf8)
		return 0;

	size_t length = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
	uint32_t code = text[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	return code >= least_code[length] && is_printable(code) ? length : 0;
}

char *text_printable(const char *text)
{
	const unsigned char *in = (const unsigned char *)text;
	char *copy = xcalloc(strlen(text) + 1, sizeof("\\xNN") - 1);
	char *out = copy;

	while (*in) {
		size_t length = printable_length(in);

		if (length) {
			out = mempcpy(out, in, length);
			in += length;
		} else {
			out += snprintf(out, sizeof("\\xNN"), "\\x%02x", *in++);
		}
	}
	return xreallocarray(copy, out - copy + 1, 1);
}

bool text_starts_with_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (*text == **prefixes && !strncmp(text, *prefixes, strlen(*prefixes)))
			return true;
	return false;
}

bool text_contains_any(const char *text, const char *const *parts)
{
	for (; *parts; parts++)
		if (strstr(text, *parts))
			return true;
	return false;
}

const char *text_skip_spaces(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

char *text_trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	return text + (text_skip_spaces(text) - text);
}

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t text_distance(const char *a, const char *b)
{
	size_t height = strlen(a) + 1, width = strlen(b) + 1;
	AUTO_FREE size_t *rows = xcalloc(3 * width, sizeof(*rows));

	for (size_t i = 0; i < height; i++) {
		size_t *row = rows + i % 3 * width;
		const size_t *above = rows + (i + 2) % 3 * width;
		const size_t *two_above = rows + (i + 1) % 3 * width;

		for (size_t j = 0; j < width; j++) {
			if (!i || !j) {
				row[j] = i + j;
				continue;
			}
			row[j] = MIN(MIN(above[j], row[j - 1]) + 1,
				     above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[(height - 1) % 3 * width + width - 1];
}

char *text_put_utf8(char *out, uint32_t character)
{
	if (character < 0x80) {
		*out++ = (char)character;
		return out;
	}

	int rest = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

	*out++ = (char)(0xff80 >> rest | character >> 6 * rest);
	while (rest--)
		*out++ = (char)(0x80 | (character >> 6 * rest & 63));
	return out;
}

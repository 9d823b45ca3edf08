#include "runtime/python/text.h"

#include <string.h>

static char *put_character(char *out, uint32_t character)
{
	/* Python keeps a byte of a file's name that is not UTF-8 as one of these. */
	if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
		*out++ = (char)character;
		return out;
	}

	int rest = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

	*out++ = (char)(0xff80 >> rest | character >> 6 * rest);
	while (rest--)
		*out++ = (char)(0x80 | (character >> 6 * rest & 63));
	return out;
}

bool python_text_decode(struct python_text text, const uint8_t *characters, size_t most, char *out)
{
	if (!text.size || text.size > most ||
	    (text.width != 1 && text.width != 2 && text.width != 4))
		return false;
	out = stpcpy(out, text.is_cut ? "..." : "");
	for (size_t at = 0; at + text.width <= text.size; at += text.width) {
		uint32_t character = 0;

		memcpy(&character, characters + at, text.width);
		if (!character || character > 0x10ffff)
			return false;
		out = put_character(out, character);
	}
	*out = '\0';
	return text.size % text.width == 0;
}

#include "runtime/python/text.h"

#include <string.h>

#include "base/text.h"

static char *put_character(char *out, uint32_t character)
{
	/* Python keeps a byte of a file's name that is not UTF-8 as one of these. */
	if (character >= 0xdc80 && character <= 0xdcff) {
		*out++ = (char)character;
		return out;
	}
	return text_put_utf8(out, character);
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

#include "output/html/html_pack.h"

#include <sys/param.h>
#include <zlib.h>

enum {
	LONGEST_NUMBER = 10,
	/* Times hardly compress, so higher levels take much longer for a few percent. */
	COMPRESSION_LEVEL = 4,
};

void pack_number(html_pack *pack, uint64_t number)
{
	vec_reserve(pack, pack->count + LONGEST_NUMBER);
	for (; number >= 0x80; number >>= 7)
		pack->items[pack->count++] = (number & 0x7f) | 0x80;
	pack->items[pack->count++] = number;
}

void pack_append(html_pack *pack, const html_pack *more)
{
	if (!more->count)
		return;
	vec_reserve(pack, pack->count + more->count);
	memcpy(pack->items + pack->count, more->items, more->count);
	pack->count += more->count;
}

static char *base64(const uint8_t *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char *text = xcalloc(size / 3 + 2, 4), *out = text;

	for (size_t at = 0; at < size; at += 3) {
		size_t taken = MIN(size - at, 3);
		uint32_t group = 0;

		for (size_t i = 0; i < taken; i++)
			group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			*out++ = i <= taken ? digits[group >> (18 - 6 * i) & 63] : '=';
	}
	return text;
}

struct error *pack_to_text(const html_pack *pack, char **text)
{
	uLongf size = compressBound(pack->count);
	AUTO_FREE uint8_t *deflated = xcalloc(size, 1);
	int status = compress2(deflated, &size, pack->items, pack->count, COMPRESSION_LEVEL);

	if (status != Z_OK)
		return error_new("cannot compress the timeline: %s", zError(status));
	*text = base64(deflated, size);
	return NULL;
}

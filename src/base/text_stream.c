#include "base/text_stream.h"

#include "base/vec.h"

struct text_stream {
	VEC(char) bytes;
	char **text;
};

static ssize_t take(void *cookie, const char *bytes, size_t size)
{
	struct text_stream *stream = cookie;

	vec_reserve(&stream->bytes, stream->bytes.count + size + 1);
	memcpy(stream->bytes.items + stream->bytes.count, bytes, size);
	stream->bytes.count += size;
	return (ssize_t)size;
}

static int finish(void *cookie)
{
	AUTO_FREE struct text_stream *stream = cookie;

	vec_push(&stream->bytes, '\0');
	*stream->text = xreallocarray(stream->bytes.items, stream->bytes.count, 1);
	return 0;
}

FILE *text_stream_open(char **text)
{
	struct text_stream *stream = xcalloc(1, sizeof(*stream));
	FILE *file =
		fopencookie(stream, "w", (cookie_io_functions_t){ .write = take, .close = finish });

	if (!file)
		out_of_memory();
	stream->text = text;
	return file;
}

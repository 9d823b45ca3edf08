#include "output/export/gzip_stream.h"

#define ZLIB_CONST
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/memory.h"

enum {
	GZIP_WRAPPER = 16, /* added to the window's bits */
	MEMORY_LEVEL = 8,
	CHUNK_BYTES = 1 << 16,
};

struct gzip {
	z_stream deflater;
	FILE *out;
	unsigned char chunk[CHUNK_BYTES];
};

static void drain(struct gzip *gzip, int flush)
{
	do {
		gzip->deflater.next_out = gzip->chunk;
		gzip->deflater.avail_out = sizeof(gzip->chunk);
		deflate(&gzip->deflater, flush);
		fwrite(gzip->chunk, 1, sizeof(gzip->chunk) - gzip->deflater.avail_out, gzip->out);
	} while (!gzip->deflater.avail_out);
}

static ssize_t gzip_write(void *cookie, const char *bytes, size_t size)
{
	struct gzip *gzip = cookie;

	for (size_t done = 0; done < size; done += CHUNK_BYTES) {
		gzip->deflater.next_in = (const unsigned char *)bytes + done;
		gzip->deflater.avail_in = MIN(size - done, CHUNK_BYTES);
		drain(gzip, Z_NO_FLUSH);
	}
	return (ssize_t)size;
}

static int gzip_close(void *cookie)
{
	struct gzip *gzip = cookie;

	if (gzip->deflater.total_in)
		drain(gzip, Z_FINISH);
	deflateEnd(&gzip->deflater);
	free(gzip);
	return 0;
}

struct error *gzip_stream_open(FILE *out, FILE **stream)
{
	static const cookie_io_functions_t functions = { .write = gzip_write, .close = gzip_close };
	struct gzip *gzip = xcalloc(1, sizeof(*gzip));
	int status = deflateInit2(&gzip->deflater, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
				  MAX_WBITS + GZIP_WRAPPER, MEMORY_LEVEL, Z_DEFAULT_STRATEGY);

	gzip->out = out;
	*stream = status == Z_OK ? fopencookie(gzip, "w", functions) : NULL;
	if (*stream)
		return NULL;
	gzip_close(gzip);
	return error_os(ENOMEM, "cannot start compressing");
}

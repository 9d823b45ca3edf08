#include "store/gzip_input.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"
#include "store/format.h"

static ssize_t read_inflated(void *file, char *bytes, size_t size)
{
	int count = gzread(file, bytes, MIN(size, INT_MAX)), status;

	gzerror(file, &status);
	if (status == Z_ERRNO)
		return -1;
	/* The readers' caps on time and memory grow with what they read. */
	if (gztell(file) > gzoffset(file) * INFLATION_LIMIT + BLOCK_BYTES_LIMIT) {
		errno = EFBIG;
		return -1;
	}
	return MAX(count, 0);
}

static int close_inflated(void *file)
{
	gzclose(file);
	return 0;
}

FILE *fdopen_maybe_gzipped(int fd)
{
	char magic[2];

	if (pread(fd, magic, sizeof(magic), 0) != sizeof(magic) ||
	    memcmp(magic, "\x1f\x8b", sizeof(magic)) != 0)
		return fdopen(fd, "r");

	cookie_io_functions_t functions = { .read = read_inflated, .close = close_inflated };
	gzFile file = gzdopen(fd, "r");
	FILE *stream = file ? fopencookie(file, "r", functions) : NULL;

	if (!stream)
		out_of_memory();
	return stream;
}

#include "output/out_file.h"

#define ZLIB_CONST
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/give_up.h"
#include "base/memory.h"
#include "store/safe_path.h"

static struct error *cannot_write(const struct out_file *file, int errnum)
{
	return error_os(errnum, "cannot write %s", file->path ?: "the output");
}

static void forget_hidden(struct out_file *file)
{
	set_unfinished_file(NULL);
	free(TAKE(file->hidden_name));
	free(TAKE(file->hidden_path));
	close(file->folder);
}

static const char *name_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static struct error *open_stream(struct out_file *file, int folder)
{
	AUTO_CLOSE int found = -1;

	TRY(error_wrap(safe_path_open_stream(folder, name_of(file->path), &found),
		       "cannot write %s", file->path));

	/* Through the descriptor, since the name may lead elsewhere by now. */
	AUTO_FREE char *same = xasprintf("/proc/self/fd/%d", found);

	file->stream = fopen(same, "we");
	return file->stream ? NULL : cannot_write(file, errno);
}

static struct error *open_path(struct out_file *file)
{
	const char *name = name_of(file->path);
	AUTO_FREE char *folder_path = xstrndup(file->path, name - file->path);
	AUTO_CLOSE int folder = -1, fd = -1;
	struct stat status;

	TRY(error_wrap(safe_path_open(AT_FDCWD, folder_path, &folder), "cannot write %s",
		       file->path));
	if (!fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) {
		if (!S_ISREG(status.st_mode))
			return open_stream(file, folder);
		if (faccessat(folder, name, W_OK, 0))
			return cannot_write(file, errno);
	}
	TRY(error_wrap(safe_path_create_hidden(folder, name, &file->hidden_name, &fd),
		       "cannot write %s", file->path));
	file->folder = TAKE_FD(folder);
	file->hidden_path = xasprintf("%s%s", folder_path, file->hidden_name);
	set_unfinished_file(file->hidden_path);
	file->stream = fdopen(fd, "w");
	if (!file->stream)
		return cannot_write(file, errno);
	(void)TAKE_FD(fd);
	return NULL;
}

static bool is_stdout(const char *path)
{
	struct stat status, own;

	return !stat(path, &status) && !fstat(STDOUT_FILENO, &own) && same_file(&own, &status);
}

struct error *out_file_open(struct out_file *file, const char *path)
{
	*file = (struct out_file){ 0 };
	if (!path || !strcmp(path, "-") || is_stdout(path)) {
		file->stream = stdout;
		return NULL;
	}
	if (!path[0])
		return error_usage("the output's name is empty");
	file->path = xstrdup(path);
	return open_path(file);
}

void out_file_expect_much(struct out_file *file)
{
	static char buffer[1 << 16];

	setvbuf(file->stream, buffer, _IOFBF, sizeof(buffer));
}

struct error *out_file_commit(struct out_file *file)
{
	FILE *stream = TAKE(file->stream);
	int errnum = 0;

	if (fflush(stream) || ferror(stream))
		errnum = errno ?: EIO;
	if (stream == stdout)
		clearerr(stream);
	else if (fclose(stream) && !errnum)
		errnum = errno;
	/* A reader that has seen enough, such as `head`, is no failure. */
	if (errnum && errnum != EPIPE)
		return cannot_write(file, errnum);
	if (!file->hidden_name)
		return NULL;
	if (renameat(file->folder, file->hidden_name, file->folder, name_of(file->path)))
		return cannot_write(file, errno);
	forget_hidden(file);
	return NULL;
}

void out_file_deinit(struct out_file *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
	if (file->hidden_name) {
		unlinkat(file->folder, file->hidden_name, 0);
		forget_hidden(file);
	}
	free(file->path);
	*file = (struct out_file){ 0 };
}

const char *path_extension(const char *path)
{
	const char *dot = path ? strrchr(path, '.') : NULL;

	return dot && !strchr(dot, '/') ? dot + 1 : "";
}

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

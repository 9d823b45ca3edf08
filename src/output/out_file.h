/* An output that appears whole or not at all, and compressing one. */
#pragma once

#include <stdio.h>

#include "base/error.h"

struct out_file {
	FILE *stream;
	char *path;
	/* Of a regular file, until it is committed. */
	char *hidden_name, *hidden_path;
	int folder;
};

/* NULL or "-" is stdout. Devices and pipes are written directly. A file is as private as a
 * recording, and links on the way are treated as the recorder treats them. */
MUST_CHECK struct error *out_file_open(struct out_file *file, const char *path);
/* Before the first write, for one file at a time: a buffer that spares most system calls. */
void out_file_expect_much(struct out_file *file);
/* Reports any write error since the start, and otherwise moves the file into place. */
MUST_CHECK struct error *out_file_commit(struct out_file *file);
/* Removes what was not committed. Accepts a zeroed one. */
void out_file_deinit(struct out_file *file);

/* What follows the last dot of the file's name, or "". Accepts NULL. */
const char *path_extension(const char *path);

/* A stream that compresses into `out`. Closing it ends the gzip data and leaves `out` open, with
 * any write error in it. If nothing was written, nothing reaches `out`. */
MUST_CHECK struct error *gzip_stream_open(FILE *out, FILE **stream);

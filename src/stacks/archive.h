/* Names code by build id alone, long after its process and on any machine. */
#pragma once

#include "base/error.h"
#include "stacks/symbolize.h"

/* Looks at the recorded path, in the folders added, in /usr/lib/debug, and at debuginfod if the
 * user has set that up. */
struct archive;

struct archive *archive_create(void);
void archive_destroy(struct archive *archive);

/* Offers every ELF file below a folder, whatever its name; or one file. */
MUST_CHECK struct error *archive_add(struct archive *archive, const char *path);

/* As space_locate(), but 0 if no file has that build id. */
size_t archive_locate(struct archive *archive, const char *path, const char *build_id,
		      uint64_t file_offset, struct location *locations, size_t capacity);

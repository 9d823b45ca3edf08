/* The one-line files of sysfs and /proc/sys. */
#pragma once

#include "base/error.h"

/* The first line, without its end. The caller frees it. */
MUST_CHECK struct error *kernel_file_read_line(const char *path, char **line);

/* The number that the file holds, or `otherwise` if it cannot be read as one. */
long kernel_file_number(const char *path, long otherwise);

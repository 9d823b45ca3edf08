/* Reads a file that may have been gzipped on its way. */
#pragma once

#include <stdio.h>

/* As fdopen(). Damage to the compression reads as the end of the file, and a file that inflates
 * far more than a recording does fails with EFBIG. A gzipped one has no fileno(). */
FILE *fdopen_maybe_gzipped(int fd);

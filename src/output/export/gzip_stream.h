/* A stream that compresses what is written to it. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Closing *stream ends the gzip data and leaves `out` open, with any write error in it. If nothing
 * was written, nothing reaches `out`. */
MUST_CHECK struct error *gzip_stream_open(FILE *out, FILE **stream);

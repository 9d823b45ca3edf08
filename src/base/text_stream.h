#pragma once

#include <stdio.h>

/* A stream whose fclose() leaves what was written in *text, for the caller to free. It exits when
 * memory runs out, where open_memstream() would drop the rest without a word. */
FILE *text_stream_open(char **text) __attribute__((returns_nonnull));

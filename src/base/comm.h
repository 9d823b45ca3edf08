/* The names of threads, of which the kernel keeps only the beginning. */
#pragma once

#include <stdbool.h>

/* In `pattern`, * stands for any text; all else is literal, since names hold brackets. A name that
 * the kernel has cut short matches each pattern that begins with it. */
bool comm_matches(const char *comm, const char *pattern);

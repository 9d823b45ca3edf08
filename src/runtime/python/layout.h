/* Which CPython a file holds, and where that keeps what.
 *
 * Up to 3.12 the offsets are those of each version's headers, for 64-bit Linux. From 3.13 the
 * interpreter lists them at the start of _PyRuntime. Builds without a GIL are not supported. */
#pragma once

#include "runtime/reader.h"

#include "runtime/python_layout.h"

enum attach_result python_layout_find(const struct runtime_file *file, struct python_layout *layout,
				      char *note, size_t note_size);

/* Python's strings as UTF-8. */
#pragma once

#include "runtime/reader.h"

#include "runtime/python_layout.h"

/* Room for a string of that many bytes. */
#define PYTHON_TEXT_SIZE(bytes) (2 * (size_t)(bytes) + sizeof("..."))

/* `characters` has room for `most` bytes. False if it is empty, or no string. "..." opens one that
 * was cut. */
bool python_text_decode(struct python_text text, const uint8_t *characters, size_t most, char *out);

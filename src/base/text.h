/* Untrusted and mistyped text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A copy that is valid UTF-8 and safe on a terminal: control characters (C1 and those that
 * reorder text too) and invalid bytes read \xNN. The caller frees it. */
char *text_printable(const char *text);
/* Writes up to 4 bytes, and returns their end. */
char *text_put_utf8(char *out, uint32_t character);

#define STARTS_WITH_ANY(text, ...)                                                                 \
	text_starts_with_any(text, (const char *const[]){ __VA_ARGS__, NULL })
/* `prefixes` ends in NULL, and none is empty. */
bool text_starts_with_any(const char *text, const char *const *prefixes);

#define CONTAINS_ANY(text, ...) text_contains_any(text, (const char *const[]){ __VA_ARGS__, NULL })
bool text_contains_any(const char *text, const char *const *parts);

const char *text_skip_spaces(const char *text);
/* Cuts off the white space at the end, and returns what follows that at the start. */
char *text_trim(char *text);

/* Edits that turn one word into the other, ignoring case; a swap of neighbours is one. */
size_t text_distance(const char *a, const char *b);

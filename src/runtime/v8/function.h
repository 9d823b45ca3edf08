/* What a JavaScript function is called, and whose it is. */
#pragma once

#include "runtime/v8/layout.h"
#include "runtime/v8/script.h"

struct v8_function {
	char *name, *file;
	enum layer layer;
	const struct v8_lines *lines; /* NULL if its source could not be read */
	uint32_t start;               /* as in struct v8_origin */
	uint32_t first_line;
};

/* Fills a struct v8_description and returns its size, or 0. */
size_t v8_function_describe(const struct v8_layout *layout, struct memory *memory, uint64_t shared,
			    void *bytes);
/* `shared` is 0 if the function is no longer there, which leaves it without lines. Deinit after a
 * failure too. */
bool v8_function_init(struct v8_function *function, const struct v8_layout *layout,
		      struct v8_scripts *scripts, struct memory *memory, uint64_t shared,
		      struct description description);
void v8_function_deinit(struct v8_function *function);

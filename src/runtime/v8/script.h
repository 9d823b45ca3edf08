/* Turns positions in a script's source into lines and classes. V8 keeps the source, but seldom its
 * lines. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "runtime/reader.h"
#include "runtime/v8/classes.h"

struct v8_lines {
	bool is_whole;
	int32_t first;        /* from 0 */
	VEC(uint32_t) starts; /* of the lines after it */
	struct v8_classes classes;
};

/* A zeroed one is empty. */
struct v8_scripts {
	struct map lines;
	VEC(uint64_t) unconfirmed; /* keys */
	size_t bytes;
};

void v8_scripts_deinit(struct v8_scripts *scripts);
/* NULL if the source cannot be read, or has another length. */
const struct v8_lines *v8_scripts_lines(struct v8_scripts *scripts, struct memory *memory,
					uint64_t script, const char *file, uint32_t length);
/* Keeps or drops the lines that were read since the last call. */
void v8_scripts_settle(struct v8_scripts *scripts, bool are_confirmed);
/* 0 without lines. */
uint32_t v8_line_at(const struct v8_lines *lines, uint32_t position);

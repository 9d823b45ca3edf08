/* Raw records as text: a line each, with the fields that are not 0. */
#pragma once

#include <stdio.h>

#include "base/map.h"
#include "store/reader.h"

/* Start with { .out = ..., .catalog = ... }. */
struct record_dump {
	FILE *out;
	const struct catalog *catalog;
	struct map shown_stacks;
};

void record_dump_deinit(struct record_dump *dump);

/* A stack's frames follow the first record that uses it, indented. */
void record_dump_put(struct record_dump *dump, struct reader_position position,
		     const struct record *record);

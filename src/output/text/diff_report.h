/* A diff for people, and as JSON. */
#pragma once

#include "analysis/summary/diff.h"
#include "output/labels.h"

struct diff_report {
	const struct diff *diff;
	struct labels *labels; /* over diff.names */
	const char *paths[SIDE_COUNT];
	size_t stacks_max; /* of those that grew, and of those that shrank, in the text */
};

void diff_write_text(FILE *out, const struct diff_report *report);
void diff_write_json(FILE *out, const struct diff_report *report);

/* A flame graph in one SVG file: complete without scripts, and interactive with them. */
#pragma once

#include "analysis/summary/diff.h"
#include "output/labels.h"

struct svg_options {
	const char *title;   /* NULL to name what was recorded */
	const char *counter; /* what the weights count; NULL for time */
	const struct filter *filter;
	bool tasks, critical_path;
	bool inverted;
};

void svg_write(FILE *out, const struct profile *profile, struct labels *labels,
	       const struct svg_options *options);
/* Coloured by change. It needs a title. */
void svg_write_diff(FILE *out, const struct diff *diff, struct labels *labels,
		    const struct svg_options *options);

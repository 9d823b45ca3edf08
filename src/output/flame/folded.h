/* Folded stacks: one line for each, "frame;frame;... WEIGHT", in alphabetical order. */
#pragma once

#include "analysis/summary/diff.h"
#include "output/labels.h"

struct folded_options {
	bool inverted; /* the frames of a line in the opposite order */
	bool is_count; /* the weights are not nanoseconds, to be written as microseconds */
};

void folded_write(FILE *out, const struct profile *profile, struct labels *labels,
		  const struct folded_options *options);
/* With two weights, before and after, as flamegraph.pl takes them. */
void folded_write_diff(FILE *out, const struct diff *diff, struct labels *labels,
		       const struct folded_options *options);

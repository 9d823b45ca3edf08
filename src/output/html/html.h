/* One page that stands alone: the findings, the timeline and its flame graph. */
#pragma once

#include <stdio.h>

#include "analysis/graph/wait_graph.h"

enum {
	HTML_DEFAULT_MOST_WAITS = 250000,
	HTML_HIGHEST_MOST_WAITS = 10000000, /* browsers refuse much longer strings */
};

struct html_options {
	const char *title; /* NULL to name what was recorded */
	size_t most_waits; /* shorter ones are merged, and the page says so */
	bool inverted, lines;
};

/* `input` is what the graph was loaded from. */
MUST_CHECK struct error *html_write(FILE *out, const struct wait_graph *graph,
				    const struct input *input, const struct html_options *options);

/* One page that stands alone: the findings, the timeline and its flame graph. */
#pragma once

#include <stdio.h>

#include "analysis/graph/wait_graph.h"
#include "output/html/html_options.h"

/* `input` is what the graph was loaded from. */
MUST_CHECK struct error *html_write(FILE *out, const struct wait_graph *graph,
				    const struct input *input, const struct html_options *options);

/* One page that stands alone: the findings, the requests, the timeline and its flame graph. */
#pragma once

#include <stdio.h>

#include "output/html/html_data.h"

/* Fills a zeroed *timeline with what a page needs; deinit it after a failure too. */
MUST_CHECK struct error *html_load(struct timeline *timeline, const struct input *input,
				   const struct html_options *options);
/* With the arguments of html_load(). */
MUST_CHECK struct error *html_write(FILE *out, const struct timeline *timeline,
				    const struct input *input, const struct html_options *options);

/* Whether a file that begins so, for 256 bytes or more, is such a page. */
bool html_is_page(const char *start);

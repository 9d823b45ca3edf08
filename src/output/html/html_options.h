#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
	HTML_DEFAULT_MOST_WAITS = 250000,
	HTML_HIGHEST_MOST_WAITS = 10000000, /* browsers refuse much longer strings */
};

struct html_options {
	const char *title; /* NULL to name what was recorded */
	size_t most_waits; /* shorter ones are merged, and the page says so */
	bool inverted, lines;
};

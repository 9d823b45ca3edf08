#pragma once

#include "output/html/html.h"

/* Reads the input, warns of its faults, and writes its page. `flame` writes the same. */
MUST_CHECK struct error *view_write_page(FILE *out, const struct input *input,
					 const struct html_options *page);

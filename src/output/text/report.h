/* `offcpu report`, as text and as JSON. */
#pragma once

#include <stdio.h>

#include "analysis/findings/findings.h"
#include "output/view_options.h"

void report_print_text(FILE *out, const struct summary *summary, const struct findings *findings,
		       const struct view_options *options);
void report_print_json(FILE *out, const struct summary *summary, const struct findings *findings);

/* `offcpu report`, as text and as JSON. */
#pragma once

#include <stdio.h>

#include "output/text/terminal.h"
#include "output/view_options.h"
#include "output/words/findings.h"

void report_print_text(FILE *out, const struct summary *summary, const struct findings *findings,
		       const struct view_options *options);
void report_print_json(FILE *out, const struct summary *summary, const struct findings *findings);

/* Its title after `lead`, which may be empty, and its evidence below. */
void finding_print(const struct terminal *terminal, const struct finding *finding,
		   const char *lead);

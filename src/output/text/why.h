/* `offcpu why`, as text and as JSON. */
#pragma once

#include <stdio.h>

#include "analysis/findings/question.h"
#include "analysis/graph/critical_path.h"
#include "output/view_options.h"
#include "output/words/findings.h"

struct answer {
	const struct wait_graph *graph;
	const struct input *input;     /* for the commands that the text suggests */
	const struct finding *finding; /* that is being explained, or NULL */
	struct question question;
	struct critical_path path;
};

void why_print_text(FILE *out, const struct answer *answer, const struct view_options *options);
void why_print_json(FILE *out, const struct answer *answer);

/* The few things in a recording that a person should read first. */
#pragma once

#include "output/words/finding.h"

/* Of the selected threads. `input` gives the files that commands name. A request is as slow
 * whatever --state shows, so that filter changes no finding. */
void findings_collect(struct findings *findings, const struct wait_graph *graph,
		      const struct idle_rule *idle, const struct input *input);
/* The same from a summary that is at hand. */
void findings_of_summary(struct findings *findings, const struct summary *summary,
			 const struct input *input);
void findings_deinit(struct findings *findings);

/* The waits that matter whatever they look like, since something is known to wait for them. */
#pragma once

#include "analysis/classify/wait_rules.h"
#include "analysis/graph/wait_graph.h"

/* Overrules the idle ones among them in `rules`, which is by wait_number(). */
void wait_facts_apply(const struct wait_graph *graph, uint8_t *rules);

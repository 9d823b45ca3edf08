/* The threads' lanes as web/model/lane.js reads them, thinned out if they must be. Thinning only
 * ever adds times together, so every total of a thread, a state or a stack stays exact. */
#pragma once

#include "analysis/classify/idle.h"
#include "output/html/html_plan.h"

struct html_lanes {
	const struct wait_graph *graph;
	const struct idle_rule *idle;
	const struct html_plan *plan;
	struct html_tables *tables;
	/* Set by packing: stretches, and equal samples, within these times became one. */
	uint64_t stretch_grain_ns, sample_grain_ns;
};

/* Keeps to most_events samples, and as many stretches besides one for each wait, as far as
 * merging can. */
void html_lanes_pack(struct html_lanes *lanes, size_t most_events, html_pack *pack);

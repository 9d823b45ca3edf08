/* Everything that the page's scripts read: web/recording.js is the other side. */
#pragma once

#include "output/html/html_lanes.h"
#include "output/html/html_options.h"
#include "output/words/findings.h"

/* Its members point to each other, so it must not move. */
struct html_data {
	struct labels labels;
	struct html_tables tables;
	struct html_plan plan;
	struct html_lanes lanes;
	char *packed;
};

/* Fills a zeroed *data; deinit it after a failure too. */
MUST_CHECK struct error *html_data_init(struct html_data *data, const struct wait_graph *graph,
					const struct idle_rule *idle,
					const struct html_options *options);
void html_data_deinit(struct html_data *data);

/* The JSON that goes with data->packed. */
void html_data_put_facts(FILE *out, struct html_data *data, const struct findings *findings,
			 const struct input *input, const struct html_options *options);

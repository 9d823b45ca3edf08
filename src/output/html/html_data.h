/* Everything that the page's scripts read: web/model/recording.js is the other side. */
#pragma once

#include "output/html/html_lanes.h"
#include "output/html/html_requests.h"
#include "output/words/findings.h"

enum {
	HTML_DEFAULT_MOST_WAITS = 250000,
	HTML_HIGHEST_MOST_WAITS = 10000000, /* browsers refuse much longer strings */
};

struct html_options {
	const char *title; /* NULL to name what was recorded */
	size_t most_waits; /* shorter ones are merged, and the page says so */
	bool inverted, lines;
	bool tasks, no_tasks; /* the flame graph opens with them; the page leaves them out */
};

/* Its members point to each other, so it must not move. */
struct html_data {
	const struct input *input;
	const struct html_options *options;
	struct input whole;
	struct wait_graph graph;
	struct idle_rule *idle;
	struct summary summary;
	struct findings findings;
	struct labels labels;
	struct html_tables tables;
	struct html_plan plan;
	struct html_lanes lanes;
	struct html_requests requests;
	size_t bands_left_out;
	char *packed;
};

/* The filters on states and on idle waits only preset the flame graph's check boxes. */
static inline struct input html_whole_input(const struct input *input)
{
	struct input whole = *input;

	whole.filter.states = 0;
	whole.filter.no_idle = false;
	return whole;
}

/* Fills a zeroed *data; deinit it after a failure too. */
MUST_CHECK struct error *html_data_init(struct html_data *data, const struct timeline *timeline,
					const struct input *input,
					const struct html_options *options);
void html_data_deinit(struct html_data *data);

/* The JSON that goes with data->packed. */
void html_data_put_facts(FILE *out, struct html_data *data);

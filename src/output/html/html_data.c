#include "output/html/html_data.h"

#include <sys/param.h>

#include "analysis/scan/filter.h"
#include "output/words/wording.h"

/* So that a low --detail still leaves each lane a shape. */
enum {
	FEWEST_EVENTS_A_LANE = 100
};

struct error *html_data_init(struct html_data *data, const struct wait_graph *graph,
			     const struct idle_rule *idle, const struct html_options *options)
{
	size_t most_waits = options->most_waits;
	size_t fewest_events =
		MIN(FEWEST_EVENTS_A_LANE * graph_thread_count(graph), 10 * most_waits);
	html_pack pack = { 0 };

	data->labels = (struct labels){ .recording = graph->recording, .lines = options->lines };
	data->tables = (struct html_tables){ .graph = graph, .labels = &data->labels };
	data->lanes = (struct html_lanes){
		.graph = graph, .idle = idle, .plan = &data->plan, .tables = &data->tables
	};
	html_plan_init(&data->plan, graph, &data->tables, most_waits);
	html_lanes_pack(&data->lanes, MAX(most_waits, fewest_events), &pack);
	pack_number(&pack, data->plan.path_count);
	pack_append(&pack, &data->plan.paths);
	html_tables_pack(&data->tables, &pack);

	struct error *error = pack_to_text(&pack, &data->packed);

	vec_deinit(&pack);
	return error;
}

void html_data_deinit(struct html_data *data)
{
	free(TAKE(data->packed));
	html_plan_deinit(&data->plan);
	html_tables_deinit(&data->tables);
	labels_deinit(&data->labels);
}

static bool is_in_findings(const struct findings *findings, thread_index thread)
{
	vec_for_each(finding, &findings->list)
		if (finding->thread == thread)
			return true;
	return false;
}

static void put_thread(struct json *json, struct html_data *data, const struct findings *findings,
		       thread_index index)
{
	const struct recording *recording = data->labels.recording;
	const struct thread *thread = &recording->threads.items[index];

	json_begin_object(json, NULL);
	json_string(json, "name",
		    labels_thread(&data->labels, recording_host_of(recording, index), thread->comm,
				  thread->kernel_thread));
	json_uint(json, "pid", thread->pid);
	json_uint(json, "tid", thread->tid);
	json_bool(json, "selected", thread->selected);
	json_bool(json, "idle",
		  html_lane_is_idle(&data->lanes, index) && !is_in_findings(findings, index));
	json_begin_array(json, "totals");
	for (int state = 0; state < STATE_COUNT; state++)
		json_uint(json, NULL, thread->totals.ns[state]);
	json_end_array(json);
	json_end_object(json);
}

static void put_choices(struct json *json, const struct input *input,
			const struct html_options *options)
{
	AUTO_FREE char *why = word_command(input, "why", "");

	json_string(json, "why", why);
	json_begin_array(json, "states");
	for (int state = 0; state < STATE_COUNT; state++)
		json_bool(json, NULL, filter_has_state(&input->filter, state));
	json_end_array(json);
	json_bool(json, "noIdle", input->filter.no_idle);
	json_bool(json, "inverted", options->inverted);
}

void html_data_put_facts(FILE *out, struct html_data *data, const struct findings *findings,
			 const struct input *input, const struct html_options *options)
{
	const struct recording *recording = data->labels.recording;
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	put_choices(&json, input, options);
	json_uint(&json, "offsetNs", recording->start_ns - recording->window_start_ns);
	json_uint(&json, "durationNs", recording->end_ns - recording->start_ns);
	json_uint(&json, "sampleReachNs",
		  data->lanes.sample_grain_ns + data->plan.longest_merged_ns);
	json_string(&json, "unsampled", MARKER_UNSAMPLED);
	json_begin_array(&json, "threads");
	for (thread_index thread = 0; thread < recording->threads.count; thread++)
		put_thread(&json, data, findings, thread);
	json_end_array(&json);
	json_begin_array(&json, "labels");
	json_string(&json, NULL, "");
	vec_for_each(text, &data->tables.texts)
		json_string(&json, NULL, *text);
	json_end_array(&json);
	json_end_object(&json);
}

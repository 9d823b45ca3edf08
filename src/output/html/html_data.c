#include "output/html/html_data.h"

#include <sys/param.h>
#include <zlib.h>

#include "output/html/html_bands.h"
#include "output/words/wording.h"

enum {
	/* So that a low --detail still leaves each lane a shape. */
	FEWEST_EVENTS_A_LANE = 100,
	/* Times hardly compress, so higher levels take much longer for a few percent. */
	COMPRESSION_LEVEL = 4,
};

static char *base64(const uint8_t *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char *text = xcalloc(size / 3 + 2, 4), *out = text;

	for (size_t at = 0; at < size; at += 3) {
		size_t taken = MIN(size - at, 3);
		uint32_t group = 0;

		for (size_t i = 0; i < taken; i++)
			group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			*out++ = i <= taken ? digits[group >> (18 - 6 * i) & 63] : '=';
	}
	return text;
}

/* Deflated and in base 64. The caller frees *text. */
static struct error *pack_to_text(const html_pack *pack, char **text)
{
	uLongf size = compressBound(pack->count);
	AUTO_FREE uint8_t *deflated = xcalloc(size, 1);
	int status = compress2(deflated, &size, pack->items, pack->count, COMPRESSION_LEVEL);

	if (status != Z_OK)
		return error_new("cannot compress the timeline: %s", zError(status));
	*text = base64(deflated, size);
	return NULL;
}

static void pack_all(struct html_data *data, html_pack *pack)
{
	size_t most_waits = data->options->most_waits;
	size_t fewest_events =
		MIN(FEWEST_EVENTS_A_LANE * graph_thread_count(&data->graph), 10 * most_waits);

	html_plan_init(&data->plan, &data->graph, &data->tables, most_waits);
	html_lanes_pack(&data->lanes, MAX(most_waits, fewest_events), pack);
	pack_number(pack, data->plan.path_count);
	pack_append(pack, &data->plan.paths);
	html_requests_pack(&data->requests, most_waits, pack);
	data->bands_left_out = html_bands_pack(&data->summary, &data->tables, most_waits, pack);
	html_task_samples_pack(&data->tables, most_waits, pack);
	html_tables_pack(&data->tables, pack);
}

struct error *html_data_init(struct html_data *data, const struct timeline *timeline,
			     const struct input *input, const struct html_options *options)
{
	html_pack pack = { 0 };

	data->input = input;
	data->options = options;
	data->whole = html_whole_input(input);
	wait_graph_init(&data->graph, timeline);
	data->idle = idle_rule_create(&data->graph);
	summary_init(&data->summary, &data->graph, data->idle, &data->whole.filter);
	findings_of_summary(&data->findings, &data->summary, &data->whole);
	data->labels =
		(struct labels){ .recording = &timeline->recording, .lines = options->lines };
	data->tables = (struct html_tables){ .graph = &data->graph, .labels = &data->labels };
	data->lanes = (struct html_lanes){ .graph = &data->graph,
					   .idle = data->idle,
					   .plan = &data->plan,
					   .tables = &data->tables };
	data->requests =
		(struct html_requests){ .summary = &data->summary, .tables = &data->tables };
	pack_all(data, &pack);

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
	findings_deinit(&data->findings);
	summary_deinit(&data->summary);
	idle_rule_destroy(TAKE(data->idle));
	wait_graph_deinit(&data->graph);
}

static bool is_in_findings(const struct findings *findings, thread_index thread)
{
	vec_for_each(finding, &findings->list)
		if (finding->thread == thread)
			return true;
	return false;
}

static void put_thread(struct json *json, struct html_data *data, thread_index index)
{
	const struct thread *thread = &data->graph.recording->threads.items[index];

	json_begin_object(json, NULL);
	json_string(json, "name", html_thread_name(&data->tables, index, thread->comm));
	json_string(json, "comm", labels_text(&data->labels, thread->comm));
	json_string(json, "process", labels_text(&data->labels, thread->label));
	json_uint(json, "pid", thread->pid);
	json_uint(json, "tid", thread->tid);
	json_uint(json, "processKey", key_of_two(thread->source, thread->pid));
	json_task_number(json, thread);
	json_bool(json, "selected", thread->selected);
	json_bool(json, "inFindings", is_in_findings(&data->findings, index));
	json_end_object(json);
}

static const char *title_of_tasks(const struct html_data *data)
{
	bool goroutines = false, others = false;

	vec_for_each(waits, &data->graph.recording->task_waits.list)
		*(waits->task_kind == TASK_GOROUTINE ? &goroutines : &others) = true;
	if (data->options->no_tasks || !(goroutines || others))
		return "";
	return !others ? "Goroutines" : goroutines ? "Goroutines, async tasks" : "Async tasks";
}

static void put_choices(struct json *json, const struct html_data *data)
{
	const struct filter *filter = &data->input->filter;
	AUTO_FREE char *why = word_command(data->input, "why", "");

	json_string(json, "why", why);
	json_begin_array(json, "states");
	for (int state = 0; state < STATE_COUNT; state++)
		json_bool(json, NULL, filter_has_state(filter, state));
	json_end_array(json);
	json_bool(json, "noIdle", filter->no_idle);
	json_bool(json, "inverted", data->options->inverted);
	json_bool(json, "tasks", data->options->tasks);
}

void html_data_put_facts(FILE *out, struct html_data *data)
{
	const struct recording *recording = data->labels.recording;
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	put_choices(&json, data);
	json_uint(&json, "offsetNs", recording->start_ns - recording->window_start_ns);
	json_uint(&json, "durationNs", recording->end_ns - recording->start_ns);
	json_uint(&json, "sampleReachNs",
		  data->lanes.sample_grain_ns + data->plan.longest_merged_ns);
	json_string(&json, "unsampled", MARKER_UNSAMPLED);
	json_string(&json, "taskTitle", title_of_tasks(data));
	json_begin_array(&json, "threads");
	for (thread_index thread = 0; thread < recording->threads.count; thread++)
		put_thread(&json, data, thread);
	json_end_array(&json);
	html_requests_put_endpoints(&data->requests, &json);
	json_begin_array(&json, "labels");
	json_string(&json, NULL, "");
	vec_for_each(text, &data->tables.texts)
		json_string(&json, NULL, *text);
	json_end_array(&json);
	json_end_object(&json);
}

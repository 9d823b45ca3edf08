#include "output/text/script/script.h"

#include "cli/input.h"
#include "output/out_file.h"
#include "output/stack_volume.h"

enum {
	OPTION_JSON = OPTION_LONG_ONLY,
	OPTION_LINES,
	OPTION_WAKERS,
	OPTION_SPANS,
	OPTION_REQUESTS,
	OPTION_SHORT_WAITS,
};

static const struct option_spec options[] = {
	{ "json", OPTION_JSON, NULL, "One JSON object a line" },
	{ "output", 'o', "FILE", "Write there instead of to stdout" },
	{ "hide-call-graph", 'G', NULL, "One line of text for each event, without its stack" },
	{ "lines", OPTION_LINES, NULL, "Add file:line to frames that have debug info" },
	{ "wakers", OPTION_WAKERS, NULL, "Add the waker's stack to the text (JSON always has it)" },
	{ "spans", OPTION_SPANS, NULL,
	  "Add event-loop stalls, and the calls marked by `record --span`" },
	{ "requests", OPTION_REQUESTS, NULL, "Add the slow requests, and a sample of the others" },
	{ "short-waits", OPTION_SHORT_WAITS, NULL, "Add the sampled waits under the threshold" },
	{ 0 },
};

struct request {
	struct input input;
	const char *output;
	bool json, lines, spans, requests, short_waits;
	struct script_options text;
};

static void request_deinit(struct request *request)
{
	input_deinit(&request->input);
}

static struct error *take_option(void *context, int id, const char *value)
{
	struct request *request = context;

	switch (id) {
	case 'o':
		request->output = value;
		return NULL;
	case 'G':
		request->text.stacks = false;
		return NULL;
	case OPTION_JSON:
		request->json = true;
		return NULL;
	case OPTION_LINES:
		request->lines = true;
		return NULL;
	case OPTION_WAKERS:
		request->text.waker_stacks = true;
		return NULL;
	case OPTION_SPANS:
		request->spans = true;
		return NULL;
	case OPTION_REQUESTS:
		request->requests = true;
		return NULL;
	case OPTION_SHORT_WAITS:
		request->short_waits = true;
		return NULL;
	default:
		return input_take_option(&request->input, id, value);
	}
}

static void write_events(FILE *out, const struct timeline *timeline, const struct request *request)
{
	struct labels labels = { .recording = &timeline->recording, .lines = request->lines };
	struct event_merge merge = { .timeline = timeline,
				     .requests = request->requests,
				     .spans = request->spans,
				     .short_waits = request->short_waits };

	if (request->json)
		script_write_json(out, &merge, &labels);
	else
		script_write_text(out, &merge, &labels, &request->text);
	event_merge_deinit(&merge);
	labels_deinit(&labels);
}

extern const struct command script_command;

static struct error *run(int argc, char **argv, int *exit_status)
{
	CLEANUP(request_deinit) struct request request = { .text.stacks = true };
	CLEANUP(timeline_deinit) struct timeline timeline = { 0 };
	CLEANUP(out_file_deinit) struct out_file out = { 0 };

	(void)exit_status;
	TRY(input_parse(&script_command, argc, argv, take_option, &request, &request.input));
	TRY(input_check_output(&request.input, request.output));
	TRY(out_file_open(&out, request.output));
	request.input.filter.whose = WHOSE_BOTH;
	TRY(timeline_load(&timeline, &request.input, TIMELINE_SELECTED_EVENTS));
	input_warn(&request.input, &timeline.recording);
	if (request.json || request.text.stacks)
		TRY(check_timeline_volume(&timeline));
	out_file_expect_much(&out);
	write_events(out.stream, &timeline, &request);
	return out_file_commit(&out);
}

const struct command script_command = {
	.name = "script",
	.summary = "Print every sample and wait, in time order",
	.usage = "[options] [FILE...]",
	.examples = "  offcpu script\n"
		    "  offcpu script -G --state blocked --time 03:12:07,03:12:09\n"
		    "  offcpu script --json --comm postgres | jq 'select(.duration_ns > 1e8)'\n",
	.options = { options, input_options, filter_options },
	.run = run,
};

#include "output/text/why.h"
#include "cli/view_request.h"
#include "output/words/findings.h"

enum {
	OPTION_SPAN = OPTION_AFTER_VIEW,
	OPTION_GOROUTINE,
	OPTION_LONGEST,
};

struct request {
	struct view_request view;
	const char *span;
	bool longest;
};

extern const struct command why_command;

static struct error *take_option(void *context, int id, const char *value)
{
	struct request *request = context;

	if (id == OPTION_GOROUTINE)
		return parse_integer(value, 1, INT64_MAX, &request->view.input.filter.task_number);
	if (id == OPTION_LONGEST) {
		request->longest = true;
		return NULL;
	}
	if (id != OPTION_SPAN)
		return view_take_option(&request->view, id, value);
	if (request->span || !value[0])
		return error_usage("takes one function's name, once");
	request->span = value;
	return NULL;
}

static void request_deinit(struct request *request)
{
	view_request_deinit(&request->view);
}

static bool asks_for_finding(const struct request *request)
{
	const struct filter *filter = &request->view.input.filter;

	return !request->longest && !request->span && !filter_has_range(filter) &&
	       !filter->states && !filter->task_number;
}

static struct error *explain(const struct request *request, const struct wait_graph *graph)
{
	struct answer answer = { .graph = graph, .input = &request->view.input };
	CLEANUP(findings_deinit) struct findings findings = { 0 };
	struct idle_rule *idle = idle_rule_create(graph);
	struct error *error = question_choose(&answer.question, graph, idle,
					      &request->view.input.filter, request->span);

	if (!error && asks_for_finding(request))
		findings_collect(&findings, graph, idle, &request->view.input);
	idle_rule_destroy(idle);
	TRY(error);
	answer.finding = findings.list.items;
	if (answer.finding && answer.finding->thread != NO_THREAD)
		answer.question = (struct question){ .kind = QUESTION_FINDING,
						     .thread = answer.finding->thread,
						     .interval = answer.finding->interval };
	critical_path_find(&answer.path, graph, answer.question.thread,
			   answer.question.interval.from_ns, answer.question.interval.to_ns);
	if (request->view.json)
		why_print_json(stdout, &answer);
	else
		why_print_text(stdout, &answer, &request->view.options);
	critical_path_deinit(&answer.path);
	return NULL;
}

static struct error *run(int argc, char **argv, int *exit_status)
{
	CLEANUP(request_deinit) struct request request = { 0 };
	CLEANUP(timeline_deinit) struct timeline timeline = { 0 };
	CLEANUP(wait_graph_deinit) struct wait_graph graph = { 0 };

	(void)exit_status;
	TRY(input_parse(&why_command, argc, argv, take_option, &request, &request.view.input));
	request.view.input.filter.whose = WHOSE_BOTH;
	if (request.longest && (request.span || filter_has_range(&request.view.input.filter)))
		return error_usage(
			"--longest cannot go with --span or --time, which say what to explain");
	if (request.view.input.filter.states == 1U << STATE_ON_CPU)
		return error_usage("--state on-cpu leaves no wait to explain; choose blocked or "
				   "runnable, or see `offcpu flame --state on-cpu`");

	/* A wait is explained by how it ends, which may be after --time. */
	struct input whole = request.view.input;

	whole.filter.from = whole.filter.to = (struct time_bound){ .kind = TIME_UNSET };
	TRY(wait_graph_load(&graph, &timeline, &whole));
	input_warn(&request.view.input, &timeline.recording);
	return explain(&request, &graph);
}

static const struct option_spec options[] = {
	{ "longest", OPTION_LONGEST, NULL, "Explain the longest wait, not the first finding" },
	{ "span", OPTION_SPAN, "FUNCTION", "Explain its slowest call (needs `record --span`)" },
	{ "goroutine", OPTION_GOROUTINE, "N", "Only this goroutine (needs `record --goroutines`)" },
	{ "json", OPTION_JSON, NULL, "Print the path as one JSON object" },
	{ "all", OPTION_ALL, NULL, "Show every step, however short" },
	{ "stacks", OPTION_STACKS, NULL, "Show whole stacks" },
	{ 0 },
};

const struct command why_command = {
	.name = "why",
	.summary = "Explain the first finding, a wait, a time range or a slow call",
	.usage = "[options] [FILE...]",
	.examples = "  offcpu why\n"
		    "  offcpu why --longest --comm request\n"
		    "  offcpu why --tid 4242 --time 03:12:07,03:12:09\n"
		    "  offcpu why --span handle_request\n",
	.options = { input_options, options, filter_options },
	.run = run,
};

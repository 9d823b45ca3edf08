#include "output/text/report.h"
#include "cli/view_request.h"

extern const struct command report_command;

static void print_report(const struct view_request *request, const struct wait_graph *graph)
{
	struct idle_rule *idle = idle_rule_create(graph);
	struct findings findings = { 0 };
	struct summary summary;

	summary_init(&summary, graph, idle, &request->input.filter);
	findings_of_summary(&findings, &summary, &request->input);
	if (request->json)
		report_print_json(stdout, &summary, &findings);
	else
		report_print_text(stdout, &summary, &findings, &request->options);
	findings_deinit(&findings);
	summary_deinit(&summary);
	idle_rule_destroy(idle);
}

static struct error *run(int argc, char **argv, int *exit_status)
{
	CLEANUP(view_request_deinit) struct view_request request = { 0 };
	CLEANUP(timeline_deinit) struct timeline timeline = { 0 };
	CLEANUP(wait_graph_deinit) struct wait_graph graph = { 0 };

	(void)exit_status;
	TRY(input_parse(&report_command, argc, argv, view_take_option, &request, &request.input));
	request.options.all |= request.options.whole_stacks;
	TRY(wait_graph_load(&graph, &timeline, &request.input));
	/* The text has the notes itself. */
	(request.json ? input_warn : input_warn_without_notes)(&request.input, &timeline.recording);
	print_report(&request, &graph);
	return NULL;
}

static const struct option_spec options[] = {
	{ "json", OPTION_JSON, NULL, "Print one JSON object" },
	{ "all", OPTION_ALL, NULL, "Show every finding, table and row, not just one screen" },
	{ "stacks", OPTION_STACKS, NULL, "The same, with whole stacks in the tables" },
	{ 0 },
};

const struct command report_command = {
	.name = "report",
	.summary = "Say what is slow and why, and where the time went",
	.usage = "[options] [FILE...]",
	.examples = "  offcpu report\n"
		    "  offcpu report --comm worker --stacks\n"
		    "  offcpu report --time 03:12:07,03:12:09\n"
		    "  offcpu report --json | jq '.waits[0]'\n",
	.options = { input_options, options, filter_options },
	.run = run,
};

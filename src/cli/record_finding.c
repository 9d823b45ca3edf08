#include "cli/record_finding.h"

#include <sys/stat.h>

#include "output/text/report.h"
#include "output/words/findings.h"

enum {
	/* Reading more would take seconds and much memory, on a host that may be in trouble. */
	FILE_BYTES_MAX = 8 << 20
};

static void print_first(const struct wait_graph *graph, const struct input *input)
{
	CLEANUP(findings_deinit) struct findings findings = { 0 };
	struct idle_rule *idle = idle_rule_create(graph);
	struct terminal terminal = terminal_of(stderr);

	findings_collect(&findings, graph, idle, input);
	idle_rule_destroy(idle);
	if (!findings.list.count)
		return;
	terminal_end_line(&terminal);
	finding_print(&terminal, findings.list.items, "");
}

void record_print_finding(const char *path)
{
	CLEANUP(timeline_deinit) struct timeline timeline = { 0 };
	CLEANUP(wait_graph_deinit) struct wait_graph graph = { 0 };
	struct input input = { .paths = { &path, 1, 1 } };
	struct stat file;

	if (stat(path, &file) || !S_ISREG(file.st_mode) || file.st_size > FILE_BYTES_MAX)
		return;

	struct error *error = wait_graph_load(&graph, &timeline, &input);

	if (error)
		notice("warning: %s", error->message);
	else
		print_first(&graph, &input);
	error_destroy(error);
}

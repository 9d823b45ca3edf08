#include "cli/record_status.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "output/text/report.h"
#include "output/words/findings.h"
#include "output/words/wording.h"

void record_status_begin(struct record_status *status, const struct record_request *request,
			 const struct recorder_progress *progress)
{
	const struct recorder_options *options = &request->recorder;
	AUTO_FREE char *target = text_printable(progress->target);

	status->live = isatty(STDERR_FILENO) && !options->target.command;
	status->threshold_ns = progress->threshold_ns;
	fprintf(stderr, "Recording %s with %s%s%s%s\n", target, progress->sampling_event,
		options->duration_ns ? " for " : "",
		options->duration_ns ? format_duration(options->duration_ns).text : "",
		options->duration_ns || options->target.command ? "" : "; Ctrl-C stops");
}

static uint64_t total_lost(const struct recorder_progress *progress)
{
	uint64_t total = 0;

	for (int loss = 0; loss < LOSS_COUNT; loss++)
		total += progress->lost[loss];
	return total;
}

void record_status_clear(struct record_status *status)
{
	if (status->drawn)
		fputs("\r\033[K", stderr);
	status->drawn = false;
}

void record_status_update(struct record_status *status, const struct recorder_progress *progress,
			  const struct sink *sink)
{
	if (progress->threshold_ns > status->threshold_ns) {
		status->threshold_ns = progress->threshold_ns;
		record_status_clear(status);
		notice("too many events: the threshold is raised to %s for now; totals stay exact",
		       format_duration(progress->threshold_ns).text);
	}
	if (!status->live || (status->drawn && progress->elapsed_ns == status->shown_ns))
		return;
	status->shown_ns = progress->elapsed_ns;
	status->drawn = true;
	fprintf(stderr, "\r\033[K  %llu s, %s waits, %s samples, %s lost, %s",
		progress->elapsed_ns / NS_PER_S, format_count(progress->waits).text,
		format_count(progress->samples).text, format_count(total_lost(progress)).text,
		format_size(sink_bytes_written(sink)).text);
}

static void print_count(const char *before, uint64_t count, const char *noun)
{
	fprintf(stderr, "%s%s %s%s", before, format_count(count).text, noun, count == 1 ? "" : "s");
}

void record_status_summarize(const struct recorder_progress *progress, const struct sink *sink,
			     const struct sink_options *options)
{
	AUTO_FREE char *path = text_printable(sink_path(sink));
	const char *separator = " (";

	fprintf(stderr, "Recorded %s",
		format_duration(progress->elapsed_ns - sink_missed_ns(sink)).text);
	print_count(" of ", progress->threads, "thread");
	if (options->flight_ns && options->flight_ns < progress->elapsed_ns)
		fprintf(stderr, "; the last %s or so are in %s",
			format_duration(options->flight_ns).text, path);
	else if (options->rotate_ns)
		fprintf(stderr, " in a series that ends with %s", path);
	else
		fprintf(stderr, " in %s", path);
	fprintf(stderr, " (%s written)", format_size(sink_bytes_written(sink)).text);
	if (sink_missed_ns(sink))
		fprintf(stderr, "\n  %s more was missed, since it could not be written",
			format_duration(sink_missed_ns(sink)).text);
	print_count("\n  ", progress->waits, "wait");
	print_count(", ", progress->samples, "on-CPU sample");
	print_count(", ", progress->short_waits, "short-wait sample");
	if (progress->spans)
		print_count(", ", progress->spans, "span");
	print_count("; ", progress->wakeups, "wake-up");
	fprintf(stderr, "; %s lost", format_count(total_lost(progress)).text);
	for (int loss = 0; loss < LOSS_COUNT; loss++) {
		if (!progress->lost[loss])
			continue;
		fprintf(stderr, "%s%s %s", separator, loss_name(loss),
			format_count(progress->lost[loss]).text);
		separator = ", ";
	}
	fprintf(stderr, "%s\nNext: offcpu report", total_lost(progress) ? ")" : "");
	if (options->rotate_ns || strcmp(path, "offcpu.data") != 0) {
		AUTO_FREE char *base = text_printable(options->path);
		AUTO_FREE char *quoted = word_quoted(options->rotate_ns ? base : path);

		fprintf(stderr, " -i %s%s", quoted, options->rotate_ns ? ".[0-9]*" : "");
	}
	fputc('\n', stderr);
}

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

#include "output/words/findings.h"

#include "output/words/writers.h"

enum {
	DEADLOCKS_MAX = 5,
	/* Lost stacks are a doubt from this share of the time that is not idle on. */
	LOST_DIVISOR = 20,
};

static void write_doubts(const struct writer *writer)
{
	const struct summary *summary = writer->summary;
	const struct overhead_summary *overhead = &summary->overhead;
	struct finding doubts = { .kind = "quality", .alarming = true, .thread = NO_THREAD };

	if (summary->stacks.lost_ns > summary_active_ns(summary) / LOST_DIVISOR)
		finding_say(&doubts,
			    "%s of thread time lost its stack; the totals are still exact. "
			    "Record with a larger ring (-m) or a higher --threshold.",
			    format_duration(summary->stacks.lost_ns).text);
	if (overhead->slows_target)
		finding_say(&doubts,
			    "Recording took about %.0f%% of the target's CPU time. "
			    "--sample-only takes far less.",
			    100 * overhead->share);
	if (overhead->recorder_distorts)
		finding_say(&doubts,
			    "The recorder ran for %s, and so competed for the CPUs. A higher "
			    "--threshold or a lower -F gives it less to do.",
			    format_duration(writer->recording->overhead.recorder_cpu_ns).text);
	if (!doubts.evidence.count)
		return;
	doubts.title = xstrdup("Warning: the recording itself may distort this picture.");
	vec_push(&writer->findings->list, doubts);
}

static void write_all(struct findings *findings, const struct summary *summary,
		      const struct input *input)
{
	CLEANUP(diagnosis_deinit) struct diagnosis diagnosis = { 0 };
	const struct writer writer = {
		.findings = findings,
		.diagnosis = &diagnosis,
		.summary = summary,
		.graph = summary->graph,
		.recording = summary->graph->recording,
		.input = input,
	};

	diagnosis_init(&diagnosis, summary);
	for (size_t i = 0; i < MIN(summary->deadlocks.list.count, DEADLOCKS_MAX); i++)
		write_deadlock(&writer, &summary->deadlocks.list.items[i]);
	vec_for_each(problem, &diagnosis.problems)
		(problem->delay->subject->kind == SUBJECT_HANG ? write_hang : write_delay)(&writer,
											   problem);
	if (!findings->list.count && !filter_names_threads(summary->selection.filter))
		write_standstill(&writer);
	if (!findings->list.count && summary->threads.count)
		write_quiet(&writer);
	write_doubts(&writer);
	vec_for_each(finding, &findings->list)
		if (!finding->command)
			finding->command =
				word_filtered_command(input, writer.recording, "report", "--all");
}

void findings_collect(struct findings *findings, const struct wait_graph *graph,
		      const struct idle_rule *idle, const struct input *input)
{
	struct filter every_state = input->filter;
	CLEANUP(summary_deinit) struct summary summary = { 0 };

	every_state.states = 0;
	summary_init(&summary, graph, idle, &every_state);
	write_all(findings, &summary, input);
}

void findings_of_summary(struct findings *findings, const struct summary *summary,
			 const struct input *input)
{
	if (summary->selection.filter->states)
		findings_collect(findings, summary->graph, summary->selection.idle, input);
	else
		write_all(findings, summary, input);
}

void findings_deinit(struct findings *findings)
{
	vec_for_each(finding, &findings->list) {
		free(finding->title);
		free(finding->command);
		vec_for_each(line, &finding->evidence)
			free(*line);
		vec_deinit(&finding->evidence);
	}
	vec_deinit(&findings->list);
}

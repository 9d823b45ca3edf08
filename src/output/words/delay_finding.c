/* A delay in words: what is slow and by how much, the cause, what to try, and the gain. */
#include "output/words/writers.h"

enum {
	PROGRAMS_MAX = 3
};

char *word_instances(const struct writer *writer, const struct subject *subject)
{
	const struct catalog *catalog = writer->recording->catalog;

	if (subject->requests)
		return xasprintf("requests %s %s",
				 subject->kind == SUBJECT_SERVED ? "served on" : "made to",
				 catalog_object_text(catalog, subject->requests->endpoint));
	return xasprintf("calls of %s", catalog_string(catalog, subject->name));
}

static void append_instances(char **title, const struct writer *writer, const struct delay *delay)
{
	const struct subject *subject = delay->subject;
	AUTO_FREE char *what = word_instances(writer, subject);
	const struct instance *longest = &subject->instances.items[subject->instances.count - 1];

	if (delay->verdict == VERDICT_TYPICAL) {
		text_append(title, "%s %s %s (median)", what,
			    longest->unfinished && longest->ns <= delay->gain.now_ns
				    ? "were unfinished after"
				    : "took",
			    format_duration(delay->gain.now_ns).text);
		return;
	}
	text_append(title, "%s of %s %s took %s%s%s", format_count(delay->count).text,
		    format_count(MAX(subject->count, delay->count)).text, what,
		    delay->count > 1 ? "up to " : "", format_duration(delay->max_ns).text,
		    longest->unfinished && longest->ns == delay->max_ns ? " and more" : "");
	if (subject->p50_ns)
		text_append(title, " against a median of %s",
			    format_duration(subject->p50_ns).text);
}

static void append_impact(char **title, const struct writer *writer, const struct delay *delay)
{
	switch (delay->subject->kind) {
	case SUBJECT_STALLS:
		text_append(title, "%s stall%s of up to %s kept it from serving anyone for %s",
			    format_count(delay->count).text, plural(delay->count),
			    format_duration(delay->max_ns).text, format_duration(delay->ns).text);
		return;
	case SUBJECT_THREADS:
		text_append(title, "threads were busy for %s",
			    format_duration(delay->whole_ns).text);
		break;
	case SUBJECT_COMMAND:
		text_append(title, "the command took %s", format_duration(delay->whole_ns).text);
		break;
	default:
		append_instances(title, writer, delay);
	}
	text_append(title, ", %s of the time %s", format_share(delay->ns, delay->whole_ns).text,
		    delay_words[delay->kind].spent);
}

static void say_gain(struct finding *finding, const struct delay *delay)
{
	const struct gain *gain = &delay->gain;

	finding->gain = *gain;
	if (gain->measure)
		finding_say(finding, "Gain: at best, the %s falls from %s to %s.",
			    strcmp(gain->measure, "p50") ? gain->measure : "median",
			    format_duration(gain->now_ns).text,
			    format_duration(gain->without_ns).text);
	else if (delay->verdict == VERDICT_TAIL && delay->subject->kind != SUBJECT_STALLS &&
		 delay->count)
		finding_say(finding, "Gain: at best, the slow ones fall from %s to %s on average.",
			    format_duration(delay->whole_ns / delay->count).text,
			    format_duration((delay->whole_ns - MIN(delay->ns, delay->whole_ns)) /
					    delay->count)
				    .text);
}

static void say_unfinished(struct finding *finding, const struct subject *subject)
{
	const struct instance *longest = &subject->instances.items[subject->instances.count - 1];

	if (longest->unfinished && longest->ns / 2 > subject->p50_ns)
		finding_say(finding, "Unfinished: the longest had not ended after %s.",
			    format_duration(longest->ns).text);
}

/* NULL without any that is worth naming. */
static char *word_programs(const struct summary *summary)
{
	const struct launched *launch = &summary->launch;
	uint64_t whole_ns = launch->interval.to_ns - launch->interval.from_ns;
	char *text = NULL;

	for (size_t i = 0; i < MIN(launch->programs.count, PROGRAMS_MAX); i++) {
		const struct launched_program *program = &launch->programs.items[i];

		if (program->ns >= whole_ns / 50)
			text_append(
				&text, "%s%s %s", i ? ", " : "",
				catalog_string(summary->graph->recording->catalog, program->name),
				format_duration(program->ns).text);
	}
	return text;
}

void say_launch(const struct writer *writer, struct finding *finding)
{
	const struct launched *launch = &writer->summary->launch;
	AUTO_FREE char *programs = word_programs(writer->summary);

	finding_say(finding, "Critical path: %s. On average %.1f of %u CPU%s in use.",
		    programs ?: "many short steps", launch->parallelism, launch->cpus,
		    launch->cpus == 1 ? " was" : "s were");
}

/* A piece of a thread's time may begin in the middle of a wait. */
static struct interval with_whole_waits(const struct wait_graph *graph,
					const struct instance *piece)
{
	const struct lane *lane = graph_lane(graph, piece->thread);
	struct interval interval = piece->interval;
	size_t first = graph_wait_at(graph, piece->thread, interval.from_ns);
	size_t last = graph_wait_at(graph, piece->thread, interval.to_ns - 1);

	if (first < lane->waits.count && lane->waits.items[first].start_ns <= interval.from_ns)
		interval.from_ns = wait_whole(graph, &lane->waits.items[first]).from_ns;
	if (last < lane->waits.count && lane->waits.items[last].start_ns < interval.to_ns)
		interval.to_ns = wait_whole(graph, &lane->waits.items[last]).to_ns;
	return interval;
}

void point_at(const struct writer *writer, struct finding *finding, thread_index thread,
	      struct interval interval)
{
	finding->thread = thread;
	finding->interval = interval;
	free(finding->command);
	finding->command = word_why_command(writer->input, writer->recording, thread, interval);
}

void point_at_worst(const struct writer *writer, struct finding *finding,
		    const struct explanation *explanation)
{
	const struct instance *worst = explanation->worst;

	point_at(writer, finding, worst->thread,
		 explanation->delay->subject->kind == SUBJECT_THREADS
			 ? with_whole_waits(writer->graph, worst)
			 : worst->interval);
}

void write_delay(const struct writer *writer, const struct explanation *explanation)
{
	const struct delay *delay = explanation->delay;
	struct finding *finding = writer_add(writer, delay_kinds[delay->kind].name,
					     xstrdup(delay_words[delay->kind].headline));

	delay_words[delay->kind].describe(finding, explanation);
	text_append(&finding->title, ": ");
	append_impact(&finding->title, writer, delay);
	text_append(&finding->title, ".");
	say_unfinished(finding, delay->subject);
	if (delay->subject->kind == SUBJECT_COMMAND)
		say_launch(writer, finding);
	finding_say(finding, "Try: %s.", delay_words[delay->kind].advice);
	if (delay->kind != DELAY_UNSEEN)
		say_gain(finding, delay);
	point_at_worst(writer, finding, explanation);
}

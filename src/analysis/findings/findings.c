#include "analysis/findings/findings.h"

#include "analysis/findings/suggestion.h"
#include "analysis/findings/wording.h"
#include "analysis/findings/writers.h"

enum {
	DEADLOCKS_MAX = 5,
	DELAYS_MAX = 4,
	RUN_QUEUE_DIVISOR = 3,
	/* Lost stacks are a doubt from this share of the time that is not idle on. */
	LOST_DIVISOR = 20,
};

/* What the findings so far were about. */
struct told {
	struct {
		const struct delay *delay;
		stack_id end; /* the place where most of its paths end */
	} list[DELAYS_MAX];
	size_t count;
};

static bool has_told_kind(const struct told *told, const struct delay *delay)
{
	for (size_t i = 0; i < told->count; i++)
		if (told->list[i].delay->kind == delay->kind ||
		    delay->subject->kind == SUBJECT_HANG)
			return true;
	return false;
}

static void tell(const struct writer *writer, struct told *told, const struct delay *delay)
{
	CLEANUP(explanation_deinit) struct explanation explanation = { 0 };

	explanation_init(&explanation, writer->stepper, writer->summary, delay);

	const struct site *site = explanation.ends.list.items;
	stack_id end = site && site->at.state != STATE_RUNNABLE
			       ? graph_place(writer->graph, site->at.cause.stack)
			       : 0;

	/* What a lock's holder does has been told with the lock. */
	for (size_t i = 0; i < told->count; i++)
		if (end && told->list[i].end == end)
			return;
	told->list[told->count].delay = delay;
	told->list[told->count++].end = end;
	(delay->subject->kind == SUBJECT_HANG ? write_hang : write_delay)(writer, &explanation);
}

/* A tier that only waits for another, which is recorded and has a problem, is not the cause. */
static bool passes_on(const delay_vec *delays, const struct delay *delay)
{
	if (delay->subject->kind != SUBJECT_SERVED || strcmp(delay->kind->name, "upstream") != 0)
		return false;
	vec_for_each(other, delays)
		if (other->verdict && other->subject != delay->subject &&
		    other->subject->kind == SUBJECT_SERVED && other->kind != delay->kind)
			return true;
	return false;
}

/* On a crowded machine the run queue adds to everything, and would hide the program's own fault. */
static uint64_t rank_ns(const struct delay *delay)
{
	return strcmp(delay->kind->name, "run-queue") ? delay->ns : delay->ns / RUN_QUEUE_DIVISOR;
}

/* Among threads a holder's own time counts too, so it would outrank the queue that it causes. */
static bool is_queue_of_threads(const struct delay *delay)
{
	return delay->subject->kind == SUBJECT_THREADS &&
	       (!strcmp(delay->kind->name, "lock") || !strcmp(delay->kind->name, "pool") ||
		!strcmp(delay->kind->name, "gil"));
}

static int compare_problems(const void *left, const void *right, void *delays)
{
	const struct delay *a = *(const struct delay *const *)left;
	const struct delay *b = *(const struct delay *const *)right;

	return COMPARE(a->subject->kind, b->subject->kind) ?:
	       COMPARE(passes_on(delays, a), passes_on(delays, b)) ?: COMPARE(is_queue_of_threads(b), is_queue_of_threads(a)) ?: COMPARE(rank_ns(b), rank_ns(a)) ?:
	       COMPARE(a, b);
}

/* One cause is one finding, told of the first subject that it delays. */
static void write_problems(const struct writer *writer, delay_vec *delays)
{
	AUTO_FREE const struct delay **problems = xcalloc(delays->count + 1, sizeof(void *));
	bool deadlocked = writer->summary->deadlocks.list.count;
	struct told told = { 0 };
	size_t count = 0;

	vec_for_each(delay, delays)
		if (delay->verdict && !(deadlocked && !strcmp(delay->kind->name, "lock")))
			problems[count++] = delay;
	qsort_r(problems, count, sizeof(void *), compare_problems, delays);
	for (size_t i = 0; i < count && told.count < DELAYS_MAX; i++)
		if (!has_told_kind(&told, problems[i]))
			tell(writer, &told, problems[i]);
}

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
	if (overhead->bpf_distorts)
		finding_say(&doubts,
			    "The profiler's hooks took up to %.0f%% of the target's CPU time.",
			    100 * overhead->bpf_share);
	if (overhead->recorder_distorts)
		finding_say(&doubts,
			    "The recorder ran for %s, and so competed for the CPUs. A higher "
			    "--threshold or a lower -F gives it less to do.",
			    format_duration(writer->recording->overhead.recorder_cpu_ns).text);
	if (!doubts.evidence.count)
		return;
	doubts.title = xstrdup("Warning: the recording itself may distort this picture.");
	doubts.command = word_filtered_command(writer->input, writer->recording, "report", "--all");
	vec_push(&writer->findings->list, doubts);
}

void findings_of_summary(struct findings *findings, const struct summary *summary,
			 const struct input *input)
{
	const struct writer writer = {
		.findings = findings,
		.summary = summary,
		.graph = summary->graph,
		.recording = summary->graph->recording,
		.input = input,
		.stepper = stepper_create(summary),
	};
	subject_vec subjects = subjects_of(summary);
	CLEANUP(delays_deinit) delay_vec delays = { 0 };

	vec_for_each(subject, &subjects)
		delays_measure(&delays, writer.stepper, summary, subject);
	for (size_t i = 0; i < MIN(summary->deadlocks.list.count, DEADLOCKS_MAX); i++)
		write_deadlock(&writer, &summary->deadlocks.list.items[i]);
	write_problems(&writer, &delays);
	if (!findings->list.count && summary->threads.count)
		write_quiet(&writer, &delays);
	write_doubts(&writer);
	vec_for_each(subject, &subjects)
		subject_deinit(subject);
	vec_deinit(&subjects);
	stepper_destroy(writer.stepper);
}

void findings_collect(struct findings *findings, const struct wait_graph *graph,
		      const struct idle_rule *idle, const struct input *input)
{
	CLEANUP(summary_deinit) struct summary summary = { 0 };

	summary_init(&summary, graph, idle, &input->filter);
	findings_of_summary(findings, &summary, input);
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

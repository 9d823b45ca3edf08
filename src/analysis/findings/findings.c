#include "analysis/findings/findings.h"

#include "analysis/findings/suggestion.h"
#include "analysis/findings/wait_findings.h"
#include "analysis/findings/wording.h"

enum {
	/* Something is worth a finding from this share of the time that is not idle... */
	ACTIVE_TIME_DIVISOR = 20,
	/* ...and of the recording's duration. */
	DURATION_DIVISOR = 200,
	RANKED_FINDINGS_MAX = 4,
	DEADLOCKS_MAX = 5,
	EVIDENCE_FRAMES = 8,
	EVIDENCE_NAMES = 3,
	/* The slowest calls stand out from this many times the median on. */
	TAIL_FACTOR = 2,
};

struct writer {
	struct findings *findings;
	const struct summary *summary;
	const struct wait_graph *graph;
	const struct recording *recording;
	const struct input *input;
	uint64_t least_ns;
};

static struct finding *add(const struct writer *writer, const char *kind, char *title)
{
	struct finding *finding = vec_add(&writer->findings->list);

	*finding = (struct finding){ .kind = kind, .title = title, .thread = NO_THREAD };
	return finding;
}

static const char *text_of(const struct writer *writer, string_id id)
{
	return catalog_string(writer->recording->catalog, id);
}

static void add_stack(struct finding *finding, const struct writer *writer, stack_id id)
{
	AUTO_FREE char *stack = word_stack(writer->graph, id, EVIDENCE_FRAMES);

	vec_push(&finding->evidence, xasprintf("Stack: %s", stack));
}

static void point_at(struct finding *finding, thread_index thread, struct interval interval)
{
	finding->thread = thread;
	finding->from_ns = interval.from_ns;
	finding->to_ns = interval.to_ns;
}

static char *suggest(const struct writer *writer, const char *name, const char *arguments)
{
	return word_filtered_command(writer->input, writer->recording, name, arguments);
}

/* Given a range, `why` explains all of it and looks for nothing, so the place is spelled out. */
static char *suggest_why(const struct writer *writer, const char *arguments, thread_index thread,
			 struct interval interval)
{
	if (filter_has_range(&writer->input->filter))
		return word_why_command(writer->input, writer->recording, thread, interval);
	return suggest(writer, "why", arguments);
}

static void add_deadlock(const struct writer *writer, const struct deadlock *deadlock)
{
	size_t count = deadlock->waits.count;
	char *title =
		count == 1 ? xstrdup("Deadlock: a thread waits for a lock that it holds itself")
			   : xasprintf("Deadlock: %zu threads wait for each other's locks", count);

	if (deadlock->began_before)
		text_append(&title, ", since before the start.");
	else
		text_append(&title, ", since %s.",
			    recording_clock_time(writer->recording, deadlock->seen.from_ns).text);

	struct finding *finding = add(writer, "deadlock", title);

	finding->alarming = true;
	vec_for_each(member, &deadlock->waits) {
		const struct wait *wait = *member;
		AUTO_FREE char *waiter = word_thread(writer->recording, wait->thread, 0);
		AUTO_FREE char *owner = word_thread(writer->recording, wait->lock_owner, 0);

		vec_push(&finding->evidence,
			 xasprintf("%s waits for %s, held by %s.", waiter,
				   wait->cause.object
					   ? catalog_object_text(writer->recording->catalog,
								 wait->cause.object)
					   : "a mutex",
				   owner));
		add_stack(finding, writer, wait->cause.stack);
	}
	point_at(finding, deadlock->waits.items[0]->thread, deadlock->seen);
	finding->command =
		word_why_command(writer->input, writer->recording, finding->thread, deadlock->seen);
	text_append(&finding->command, " --stacks");
}

static void add_slow_stack(struct finding *finding, const struct writer *writer,
			   const struct span_stats *stats)
{
	const struct span_stack *stack = stats->stacks.items;
	uint64_t excess_ns = totals_sum(&stats->class_mean[CALLS_SLOWEST]) -
			     totals_sum(&stats->class_mean[CALLS_TYPICAL]);

	if (!stats->stacks.count || span_stack_excess_ns(stack) < (int64_t)(excess_ns / 5))
		return;

	struct cause cause = { .stack = stack->stack, .reason = stack->reason };
	uint64_t slow_ns = stack->mean_ns[CALLS_SLOWEST], usual_ns = stack->mean_ns[CALLS_TYPICAL];
	AUTO_FREE char *deed = stack->state == STATE_ON_CPU
				       ? xasprintf("ran %s in %s", format_duration(slow_ns).text,
						   word_function(writer->graph, stack->stack))
				       : word_wait(writer->graph, &cause, slow_ns);

	vec_push(&finding->evidence, xasprintf("On average a slow call %s; a typical one %s%s.",
					       deed, usual_ns ? "spent " : "did not",
					       usual_ns ? format_duration(usual_ns).text : ""));
	add_stack(finding, writer, stack->stack);
}

static char *word_slow_calls(const char *name, const struct span_stats *stats)
{
	size_t count = stats->calls.count;

	if (!stats->calls.items[count - 1]->unfinished)
		return xasprintf(
			"%s has a slow tail: of %s calls the median took %s, the slowest %s.", name,
			format_count(count).text, format_duration(stats->p50_ns).text,
			format_duration(stats->max_ns).text);

	char *text = xasprintf("A call of %s had not returned after %s", name,
			       format_duration(stats->max_ns).text);

	if (count > 2 * stats->unfinished)
		text_append(&text, "; the median took %s", format_duration(stats->p50_ns).text);
	text_append(&text, ".");
	return text;
}

static void add_span(const struct writer *writer, const struct span_stats *stats)
{
	const struct span *slowest = stats->calls.items[stats->calls.count - 1];
	struct interval call = span_inside(writer->graph->recording, slowest);
	const char *name = text_of(writer, stats->name);
	AUTO_FREE char *quoted = word_quoted(name);
	AUTO_FREE char *arguments = xasprintf("--span %s", quoted);

	/* With no whole call to compare it with, an unfinished one stands out by itself. */
	if (stats->max_ns / TAIL_FACTOR < stats->p50_ns &&
	    stats->calls.count >= 2 * stats->unfinished)
		return;

	struct finding *finding = add(writer, "span", word_slow_calls(name, stats));

	add_slow_stack(finding, writer, stats);
	point_at(finding, slowest->thread, call);
	finding->command = suggest_why(writer, arguments, slowest->thread, call);
}

static char *word_holders(const struct writer *writer, uint64_t whole_ns)
{
	char *text = NULL;
	unsigned named = 0;

	vec_for_each(holder, &writer->summary->waits.cpu_holders) {
		if (holder->kind != HOLDER_TASK || holder->ns < whole_ns / 20 ||
		    named == EVIDENCE_NAMES)
			continue;
		text_append(&text, "%s%s (pid %u%s) for %s",
			    named++ ? ", " : "Last on the CPU before them was ",
			    text_of(writer, holder->task.comm), holder->task.pid,
			    holder->task.thread ? "" : ", not recorded",
			    format_share(holder->ns, whole_ns).text);
	}
	if (text)
		text_append(&text, " of that time.");
	return text;
}

static char *suggest_queueing(const struct writer *writer)
{
	const struct wait *longest = NULL;

	vec_for_each(group, &writer->summary->waits.reasons) {
		if (!group->blocked_ns && group->longest &&
		    (!longest || group->longest->runnable_ns > longest->runnable_ns))
			longest = group->longest;
	}
	if (!longest)
		return suggest(writer, "flame", "--state runnable -o runnable.svg");
	return suggest_why(writer, "--state runnable", longest->thread,
			   (struct interval){ wait_woken_ns(longest), wait_over_ns(longest) });
}

static void add_run_queue(const struct writer *writer)
{
	const struct summary *summary = writer->summary;
	uint64_t queued_ns = 0, throttled_ns = 0, on_cpu_ns = summary->totals.ns[STATE_ON_CPU];

	vec_for_each(holder, &summary->waits.cpu_holders)
		*(holder->kind == HOLDER_THROTTLE ? &throttled_ns : &queued_ns) += holder->ns;

	uint64_t ns = queued_ns + throttled_ns;

	if (ns < 2 * writer->least_ns)
		return;

	struct finding *finding =
		add(writer, "run-queue",
		    xasprintf("Threads were ready to run but %s for %s, against %s of running.",
			      throttled_ns > queued_ns ? "throttled" : "had no CPU",
			      format_duration(ns).text, format_duration(on_cpu_ns).text));
	char *holders = word_holders(writer, ns);

	finding->weight_ns = ns;
	if (throttled_ns)
		vec_push(&finding->evidence,
			 xasprintf("For %s their cgroup had used up its CPU quota; see cpu.max.",
				   format_duration(throttled_ns).text));
	if (holders)
		vec_push(&finding->evidence, holders);
	finding->command = suggest_queueing(writer);
}

struct function_time {
	const char *name;
	uint64_t ns;
};

static int compare_functions(const void *left, const void *right)
{
	const struct function_time *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: strcmp(a->name, b->name);
}

/* The program's own functions, each with the time of the system's that it calls. May be NULL. */
static char *word_busiest(const struct writer *writer)
{
	const struct cpu_tables *cpu = &writer->summary->cpu;
	CLEANUP(key_index_deinit) struct key_index index = { 0 };
	VEC(struct function_time) functions = { 0 };
	char *text = NULL;

	vec_for_each(group, &cpu->stacks) {
		const char *name = word_function(writer->graph, group->stack);

		if (!name[0])
			continue;

		/* The catalog keeps each name once. */
		struct function_time *function = keyed_item(&functions, &index, (uintptr_t)name, 0);

		function->name = name;
		function->ns += group->ns;
	}
	vec_sort(&functions, compare_functions);
	for (size_t i = 0; i < MIN(functions.count, EVIDENCE_NAMES); i++) {
		const struct function_time *function = &functions.items[i];

		if (function->ns >= cpu->all.ns / 50)
			text_append(&text, "%s%s (%s)", i ? ", " : "Most of all in ",
				    function->name, format_share(function->ns, cpu->all.ns).text);
	}
	if (text)
		text_append(&text, ".");
	vec_deinit(&functions);
	return text;
}

/* NULL unless one of several threads did most of the running. */
static char *word_busiest_thread(const struct writer *writer)
{
	const struct summary *summary = writer->summary;
	const struct recording *recording = writer->graph->recording;
	uint64_t all_ns = summary->totals.ns[STATE_ON_CPU];

	vec_for_each(index, &summary->threads) {
		uint64_t ns = recording->threads.items[*index].totals.ns[STATE_ON_CPU];

		if (summary->threads.count < 2 || ns < all_ns - all_ns / 3)
			continue;

		AUTO_FREE char *who = word_thread(recording, *index, 0);

		return xasprintf("%s of that was %s.", format_share(ns, all_ns).text, who);
	}
	return NULL;
}

static void add_cpu(const struct writer *writer)
{
	const struct cpu_tables *cpu = &writer->summary->cpu;

	if (cpu->all.ns + cpu->all.behind_ns < 4 * writer->least_ns)
		return;

	struct finding *finding =
		add(writer, "cpu",
		    xasprintf("Threads ran on a CPU for %s, %s of the time that was not idle.",
			      format_duration(cpu->all.ns).text,
			      format_share(cpu->all.ns, summary_active_ns(writer->summary)).text));
	char *thread = word_busiest_thread(writer), *functions = word_busiest(writer);

	finding->weight_ns = cpu->all.ns + cpu->all.behind_ns;
	if (thread)
		vec_push(&finding->evidence, thread);
	if (functions)
		vec_push(&finding->evidence, functions);
	if (cpu->all.behind_ns >= cpu->all.ns / 10)
		vec_push(&finding->evidence,
			 xasprintf("Other threads were held up behind that work for %s.",
				   format_duration(cpu->all.behind_ns).text));
	finding->command = suggest(writer, "flame", "--state on-cpu -o cpu.svg");
}

static uint64_t group_active_ns(const struct wait_group *group)
{
	return group_total_ns(group) - group->idle_ns;
}

static bool has_large_place(const struct writer *writer, enum reason reason)
{
	vec_for_each(place, &writer->summary->waits.places) {
		if (place->reason == reason && !place->idle &&
		    group_delay_ns(place) >= writer->least_ns)
			return true;
	}
	return false;
}

static void add_reason(const struct writer *writer, const struct wait_group *group)
{
	uint64_t ns = group_active_ns(group);
	struct finding *finding =
		add(writer, "wait",
		    xasprintf("No one place stands out, but %s waits add up to %s, "
			      "%s of the time that was not idle.",
			      reason_name(group->reason), format_duration(ns).text,
			      format_share(ns, summary_active_ns(writer->summary)).text));

	finding->weight_ns = group_delay_ns(group);
	finding->command = suggest(writer, "flame", "--no-idle --state blocked -o waits.svg");
}

/* For reasons whose waits are many, and none of them large. */
static void add_spread(const struct writer *writer)
{
	vec_for_each(group, &writer->summary->waits.reasons) {
		if (group->blocked_ns && group_active_ns(group) >= 4 * writer->least_ns &&
		    !has_large_place(writer, group->reason))
			add_reason(writer, group);
	}
}

static bool is_mostly_idle(const struct summary *summary)
{
	return summary->all_idle_ns > summary_active_ns(summary);
}

/* For when nothing else was found. Small reasons are not worth naming in an idle program. */
static void add_greatest_reasons(const struct writer *writer)
{
	uint64_t least_ns = is_mostly_idle(writer->summary) ? 4 * writer->least_ns : 1;

	vec_for_each(group, &writer->summary->waits.reasons) {
		if (group->blocked_ns && group_active_ns(group) >= least_ns &&
		    writer->findings->list.count < RANKED_FINDINGS_MAX)
			add_reason(writer, group);
	}
}

static void add_quiet(const struct writer *writer)
{
	const struct summary *summary = writer->summary;

	if (!is_mostly_idle(summary))
		return;

	struct finding *finding = add(
		writer, "quiet",
		xasprintf("Nothing stands out: %s of the thread time looks like waiting for work.",
			  format_share(summary->all_idle_ns, totals_sum(&summary->totals)).text));

	vec_push(&finding->evidence,
		 xstrdup("If the program should have been busy, it is stuck in one of the idle "
			 "waits, or no work reached it."));
	finding->command = suggest(writer, "report", "--all");
}

static void add_doubts(const struct writer *writer)
{
	const struct summary *summary = writer->summary;
	const struct overhead_summary *overhead = &summary->overhead;
	struct finding doubts = { .kind = "quality", .alarming = true, .thread = NO_THREAD };

	if (summary->stacks.lost_ns >= writer->least_ns)
		vec_push(&doubts.evidence,
			 xasprintf("%s of thread time lost its stack; the totals are still exact. "
				   "Record with a larger ring (-m) or a higher --threshold.",
				   format_duration(summary->stacks.lost_ns).text));
	if (overhead->bpf_distorts)
		vec_push(&doubts.evidence,
			 xasprintf(
				 "The profiler's hooks took up to %.0f%% of the target's CPU time.",
				 100 * overhead->bpf_share));
	if (overhead->recorder_distorts)
		vec_push(
			&doubts.evidence,
			xasprintf(
				"The recorder ran for %s, and so competed for the CPUs. A higher "
				"--threshold or a lower -F gives it less to do.",
				format_duration(writer->recording->overhead.recorder_cpu_ns).text));
	if (!doubts.evidence.count)
		return;
	doubts.title = xstrdup("Warning: the recording itself may distort this picture.");
	doubts.command = suggest(writer, "report", "--all");
	vec_push(&writer->findings->list, doubts);
}

static void finding_deinit(struct finding *finding)
{
	free(finding->title);
	free(finding->command);
	vec_for_each(line, &finding->evidence)
		free(*line);
	vec_deinit(&finding->evidence);
}

static int compare_weights(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(b->weight_ns, a->weight_ns) ?: strcmp(a->title, b->title);
}

static void add_ranked(const struct writer *writer)
{
	struct findings ranked = { 0 };
	struct writer into_ranked = *writer;

	into_ranked.findings = &ranked;
	wait_findings_add(&ranked, writer->summary, writer->input, writer->least_ns);
	add_spread(&into_ranked);
	add_run_queue(&into_ranked);
	add_cpu(&into_ranked);
	vec_sort(&ranked.list, compare_weights);
	for (size_t i = 0; i < ranked.list.count; i++) {
		if (i < RANKED_FINDINGS_MAX)
			vec_push(&writer->findings->list, ranked.list.items[i]);
		else
			finding_deinit(&ranked.list.items[i]);
	}
	vec_deinit(&ranked.list);
}

void findings_of_summary(struct findings *findings, const struct summary *summary,
			 const struct input *input)
{
	const struct recording *recording = summary->graph->recording;
	const struct writer writer = {
		.findings = findings,
		.summary = summary,
		.graph = summary->graph,
		.recording = recording,
		.input = input,
		.least_ns = MAX(summary_active_ns(summary) / ACTIVE_TIME_DIVISOR,
				recording->recorded_ns / DURATION_DIVISOR + 1),
	};

	for (size_t i = 0; i < MIN(summary->deadlocks.list.count, DEADLOCKS_MAX); i++)
		add_deadlock(&writer, &summary->deadlocks.list.items[i]);
	vec_for_each(stats, &summary->spans.list)
		add_span(&writer, stats);
	add_ranked(&writer);
	if (!findings->list.count)
		add_greatest_reasons(&writer);
	if (!findings->list.count)
		add_quiet(&writer);
	add_doubts(&writer);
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
	vec_for_each(finding, &findings->list)
		finding_deinit(finding);
	vec_deinit(&findings->list);
}

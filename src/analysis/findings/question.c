#include "analysis/findings/question.h"

#include "analysis/classify/selection.h"
#include "base/map.h"
#include "base/text.h"

struct chooser {
	const struct wait_graph *graph;
	const struct idle_rule *rule;
	const bool *idle; /* its verdicts */
	const struct filter *filter;
	struct interval range;
	struct question *question;
	uint64_t best_score;
};

static void propose(struct chooser *chooser, uint64_t score, struct question question)
{
	if (score <= chooser->best_score)
		return;
	chooser->best_score = score;
	*chooser->question = question;
}

static bool is_candidate(const struct chooser *chooser, thread_index index)
{
	const struct thread *thread = &chooser->graph->recording->threads.items[index];

	return thread->selected && interval_overlap(chooser->range, thread->first_ns,
						    thread->last_ns - thread->first_ns);
}

static void propose_wait(struct chooser *chooser, const struct wait *first, const struct wait *last,
			 bool idle)
{
	struct interval interval = {
		filter_has_state(chooser->filter, STATE_BLOCKED) ? first->start_ns
								 : wait_woken_ns(last),
		filter_has_state(chooser->filter, STATE_RUNNABLE) ? wait_over_ns(last)
								  : wait_woken_ns(last),
	};

	if (!last->other_name && !(idle && chooser->filter->no_idle))
		propose(chooser, interval.to_ns - interval.from_ns,
			(struct question){ .kind = QUESTION_WAIT,
					   .thread = last->thread,
					   .interval = interval,
					   .idle = idle });
}

/* Each part of a split wait has its own verdict, and the whole has that of most of its time. */
static void propose_waits(struct chooser *chooser, thread_index thread)
{
	const struct wait_graph *graph = chooser->graph;
	const struct lane *lane = graph_lane(graph, thread);
	const uint32_t *last_part = graph->last_part + graph->first_wait[thread];
	const bool *idle = chooser->idle + graph->first_wait[thread];
	const struct wait *first = NULL;
	uint64_t idle_ns = 0;

	for (size_t i = 0; i < lane->waits.count; i++) {
		const struct wait *wait = &lane->waits.items[i];

		propose_wait(chooser, wait, wait, idle[i]);
		if (!wait->blocked_ns)
			continue;
		first = first ?: wait;
		idle_ns += idle[i] ? wait_length_ns(wait) : 0;
		if (last_part[i] != i)
			continue;
		if (first != wait && filter_has_state(chooser->filter, STATE_BLOCKED))
			propose_wait(chooser, first, wait,
				     idle_ns > (wait_over_ns(wait) - first->start_ns) / 2);
		first = NULL;
		idle_ns = 0;
	}
}

static uint64_t short_idle_ns(const struct chooser *chooser, const struct lane *lane)
{
	size_t end = lane_sample_at(lane, chooser->range.to_ns);
	uint64_t ns = 0;

	for (size_t i = lane_sample_at(lane, chooser->range.from_ns); i < end; i++)
		if (sample_is_idle(chooser->rule, &lane->samples.items[i]))
			ns += lane->samples.items[i].weight_ns;
	return ns;
}

/* The thread that was least idle; of equals, the one with most to follow. */
static void propose_thread(struct chooser *chooser, thread_index index, enum question_kind kind)
{
	const struct wait_graph *graph = chooser->graph;
	const struct thread *thread = &graph->recording->threads.items[index];
	struct interval range = chooser->range;

	if (totals_sum(&thread->other_names))
		range = lane_under_selected_names(graph_lane(graph, index), range);

	uint64_t score =
		1 + interval_overlap(range, thread->first_ns, thread->last_ns - thread->first_ns);

	vec_for_each(wait, &graph_lane(graph, index)->waits) {
		uint64_t ns = interval_overlap(range, wait->start_ns, wait_length_ns(wait));

		if (wait->other_name || chooser->idle[wait_number(graph, wait)])
			score -= ns;
		else if (wait_awaited_thread(graph, wait) != NO_THREAD)
			score += ns / (wait_is_for_lock(graph, wait) ? 1 : 2);
	}
	/* Samples may stand for more time than the range has. */
	score -= MIN(score - 1, short_idle_ns(chooser, graph_lane(graph, index)));
	/* Before its birth its parent explains the time. After its end nothing does. */
	if (kind == QUESTION_THREAD || thread->parent == NO_THREAD)
		range.from_ns = MAX(range.from_ns, thread->first_ns);
	range.to_ns = MIN(range.to_ns, thread->last_ns);
	propose(chooser, score,
		(struct question){ .kind = kind, .thread = index, .interval = range });
}

static void propose_calls(struct chooser *chooser, thread_index thread, const struct map *names)
{
	vec_for_each(span, &graph_lane(chooser->graph, thread)->spans) {
		struct interval call = span_inside(chooser->graph->recording, span);
		uint64_t duration_ns = totals_sum(&span->spent);

		if (span->source == SPAN_CALL && !span->other_name && map_get(names, span->name) &&
		    interval_overlap(chooser->range, span->start_ns, duration_ns))
			propose(chooser, duration_ns,
				(struct question){ .kind = QUESTION_SPAN,
						   .thread = thread,
						   .interval = call,
						   .call = span });
	}
}

/* Whether `wanted` is the name, or the name without its parameters. */
static bool names_function(const char *name, const char *wanted)
{
	size_t length = strlen(wanted);

	return !strncmp(name, wanted, length) && (!name[length] || name[length] == '(');
}

/* Several, if the function has overloads. */
static struct error *find_span_names(const struct wait_graph *graph, const char *wanted,
				     struct map *found)
{
	const struct catalog *catalog = graph->recording->catalog;
	CLEANUP(map_deinit) struct map seen = { 0 };
	size_t least = SIZE_MAX;
	string_id nearest = 0;

	vec_for_each(lane, &graph->timeline->lanes) {
		vec_for_each(span, &lane->spans) {
			if (span->source != SPAN_CALL || map_get(&seen, span->name))
				continue;
			map_put(&seen, span->name, 1);

			const char *name = catalog_string(catalog, span->name);
			size_t distance = text_distance(name, wanted);

			if (names_function(name, wanted))
				map_put(found, span->name, 1);
			if (distance < least) {
				least = distance;
				nearest = span->name;
			}
		}
	}
	if (found->count)
		return NULL;
	if (!seen.count)
		return error_new("the recording holds no calls: record with --span %s, and start "
				 "before the call does",
				 wanted);
	if (least)
		return error_new("the recording holds no calls of '%s'; did you mean --span '%s'?",
				 wanted, catalog_string(catalog, nearest));
	/* Only the case differs. */
	map_put(found, nearest, 1);
	return NULL;
}

static struct error *choose_call(struct chooser *chooser, const char *span_name)
{
	CLEANUP(map_deinit) struct map names = { 0 };

	TRY(find_span_names(chooser->graph, span_name, &names));
	for (thread_index i = 0; i < graph_thread_count(chooser->graph); i++)
		if (is_candidate(chooser, i))
			propose_calls(chooser, i, &names);
	if (!chooser->best_score)
		return error_new("no call of '%s' matches the filters", span_name);
	return NULL;
}

static struct error *resolve_range(struct chooser *chooser)
{
	const struct recording *recording = chooser->graph->recording;
	struct interval range = time_range_resolve(
		chooser->filter, &recording->sources.items[0].info, recording->end_ns);

	chooser->range.from_ns = MAX(range.from_ns, recording->start_ns);
	chooser->range.to_ns = MIN(range.to_ns, recording->end_ns);
	if (chooser->range.from_ns < chooser->range.to_ns)
		return NULL;
	return time_range_missed(recording);
}

static void choose_thread(struct chooser *chooser, enum question_kind kind)
{
	for (thread_index i = 0; i < graph_thread_count(chooser->graph); i++) {
		if (!is_candidate(chooser, i))
			continue;
		if (kind == QUESTION_WAIT)
			propose_waits(chooser, i);
		else
			propose_thread(chooser, i, kind);
	}
}

struct error *question_choose(struct question *question, const struct wait_graph *graph,
			      const struct idle_rule *idle, const struct filter *filter,
			      const char *span_name)
{
	struct chooser chooser = {
		.graph = graph,
		.rule = idle,
		.idle = idle_rule_verdicts(idle),
		.filter = filter,
		.range.to_ns = UINT64_MAX,
		.question = question,
	};
	bool has_range = filter_has_range(filter);
	size_t candidates = 0;

	if (has_range)
		TRY(resolve_range(&chooser));
	for (thread_index i = 0; i < graph_thread_count(graph); i++)
		candidates += is_candidate(&chooser, i);
	if (!candidates)
		return error_new(
			"there is nothing to explain: no recorded thread matches the filters");
	if (span_name)
		TRY(choose_call(&chooser, span_name));
	if (span_name && has_range) {
		chooser.best_score = 0;
		propose_thread(&chooser, question->thread, QUESTION_RANGE);
		return NULL;
	}
	if (!span_name)
		choose_thread(&chooser, has_range ? QUESTION_RANGE : QUESTION_WAIT);
	if (!chooser.best_score)
		choose_thread(&chooser, QUESTION_THREAD);
	question->rivals = candidates - 1;
	return NULL;
}

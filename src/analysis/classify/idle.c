#include "analysis/classify/idle.h"

#include <sys/param.h>

#include "analysis/classify/wait_sites.h"
#include "analysis/graph/launched.h"

/* A waker that rested for less than this share of a wait was working on it, and a wait with others
 * behind this share of it is holding them up. */
enum {
	TELLING_SHARE_DIVISOR = 4
};

struct idle_rule {
	struct idle_set set; /* the graph finds its waits, so it has no index of them */
	struct blame blame;
	uint8_t *rules;         /* by wait_number() */
	struct map short_rules; /* plus 1, by key_of_two() of a stack's by_name and idleness */
};

struct judging {
	const struct wait_graph *graph;
	struct wait_sites sites;
	bool *idle;
	uint8_t *rules;
};

/* Asked about instants in rising order. */
struct span_cursor {
	const struct lane *lane;
	size_t next;
	uint64_t open_until_ns;
};

static bool inside_span(struct span_cursor *cursor, uint64_t time_ns)
{
	for (; cursor->next < cursor->lane->spans.count; cursor->next++) {
		const struct span *span = &cursor->lane->spans.items[cursor->next];

		if (span->start_ns > time_ns)
			break;
		cursor->open_until_ns =
			MAX(cursor->open_until_ns, span->start_ns + totals_sum(&span->spent));
	}
	return time_ns < cursor->open_until_ns;
}

static void decide(struct judging *judging, size_t wait_number, enum wait_rule rule)
{
	judging->rules[wait_number] = rule;
	judging->idle[wait_number] = wait_rule_is_idle(rule);
}

static bool any_site_rests(const struct wait_sites *sites)
{
	vec_for_each(site, &sites->list)
		if (wait_rule_is_idle(site->rule))
			return true;
	return false;
}

struct marker {
	const struct wait_graph *graph;
	uint8_t *rules;
	uint64_t *marked_until_ns; /* by thread, so that overlapping intervals cost no more */
};

/* Marks the waits that begin in the interval. An event loop's poll is for all of its requests and
 * for new ones, so a served request does not claim it. */
static void mark(const struct marker *marker, thread_index thread, struct interval during,
		 enum wait_rule rule, bool polls_too)
{
	const struct wait_graph *graph = marker->graph;
	const struct lane *lane = graph_lane(graph, thread);
	uint64_t from_ns = MAX(during.from_ns, marker->marked_until_ns[thread]);

	for (size_t i = graph_wait_at(graph, thread, from_ns);
	     i < lane->waits.count && lane->waits.items[i].start_ns < during.to_ns; i++) {
		const struct wait *wait = &lane->waits.items[i];
		uint8_t *known = &marker->rules[graph->first_wait[thread] + i];

		if (wait->start_ns >= from_ns && *known > rule &&
		    (rule != RULE_REQUEST || *known != RULE_NO_WORK) &&
		    (polls_too || wait->waiter->cause.reason != REASON_POLL ||
		     !wait_rule_is_idle(*known)))
			*known = rule;
	}
	marker->marked_until_ns[thread] = MAX(from_ns, during.to_ns);
}

static void mark_spans(const struct marker *marker, thread_index thread)
{
	vec_for_each(span, &graph_lane(marker->graph, thread)->spans)
		mark(marker, thread,
		     (struct interval){ span->start_ns, span->start_ns + totals_sum(&span->spent) },
		     span->source == SPAN_STALL ? RULE_STALL : RULE_SPAN, true);
	marker->marked_until_ns[thread] = 0;
}

static void mark_requests(const struct marker *marker)
{
	AUTO_FREE bool *serves = xcalloc(graph_thread_count(marker->graph) + 1, sizeof(bool));

	vec_for_each(request, &marker->graph->timeline->requests)
		if (request->role == REQUEST_SERVED && request_thread(request) != NO_THREAD)
			serves[request_thread(request)] = true;
	vec_for_each(request, &marker->graph->timeline->requests) {
		thread_index thread = request_thread(request);
		bool served = request->role == REQUEST_SERVED;

		if (thread != NO_THREAD && served == serves[thread])
			mark(marker, thread,
			     (struct interval){ request->start_ns +
							(served ? request->queue_ns : 0),
						request->start_ns + request->duration_ns },
			     RULE_REQUEST, !served);
	}
}

/* Only where it ends in a timer: a program that was left waiting for input is not slow. */
static void mark_command(const struct marker *marker)
{
	CLEANUP(critical_path_deinit) struct critical_path path = { 0 };
	thread_index first = launched_thread(marker->graph);

	if (first == NO_THREAD)
		return;

	const struct thread *thread = &marker->graph->recording->threads.items[first];

	critical_path_find(&path, marker->graph, first, thread->first_ns, thread->last_ns);
	vec_for_each(segment, &path.segments) {
		if (segment->stop != STOP_TIMER)
			continue;

		uint8_t *known = &marker->rules[wait_number(marker->graph, segment->wait)];

		*known = MIN(*known, RULE_COMMAND);
	}
}

/* Some waits matter whatever they look like, since something is known to wait for them. */
static void apply_facts(const struct wait_graph *graph, uint8_t *rules)
{
	AUTO_FREE uint64_t *until_ns = xcalloc(graph_thread_count(graph) + 1, sizeof(*until_ns));
	struct marker marker = { .graph = graph, .rules = rules, .marked_until_ns = until_ns };

	for (thread_index i = 0; i < graph_thread_count(graph); i++)
		mark_spans(&marker, i);
	mark_requests(&marker);
	mark_command(&marker);
}

static void judge_by_site(struct judging *judging)
{
	const struct wait_graph *graph = judging->graph;
	/* By a stack's by_name, for one thread at a time. Each of its blocked waits has a site. */
	AUTO_FREE uint8_t *by_stack = xcalloc(catalog_counts(graph->recording->catalog).stacks, 1);
	const struct wait_site *sites = judging->sites.list.items;
	size_t number = 0;

	for (size_t thread = 0, next = 0; thread < graph_thread_count(graph); thread++) {
		for (; next < judging->sites.list.count && sites[next].thread == thread; next++)
			by_stack[sites[next].stack] = sites[next].rule;
		vec_for_each(wait, &graph_lane(graph, thread)->waits)
			judging->rules[number++] =
				wait->blocked_ns
					? by_stack[graph->traits[wait->waiter->cause.stack].by_name]
					: RULE_RUNNABLE;
	}
	apply_facts(graph, judging->rules);
	while (number--)
		judging->idle[number] = wait_rule_is_idle(judging->rules[number]);
}

/* Each lane's running sum of the time spent waiting for work, as far as it has been judged. */
struct rest_sums {
	uint64_t *before_ns; /* by wait_number() + thread, so that each lane has one more */
	size_t *summed;      /* by thread */
};

static uint64_t rest_ns_of(const struct judging *judging, const struct wait *wait)
{
	/* A thread that sleeps before it answers is the reason for the wait. */
	bool rests = judging->idle[wait_number(judging->graph, wait)] &&
		     cause_purpose(judging->graph, &wait->waiter->cause) != REASON_SLEEP;

	return rests ? wait->blocked_ns : 0;
}

static uint64_t rest_ns_until(const struct judging *judging, struct rest_sums *sums,
			      thread_index thread, uint64_t time_ns)
{
	const struct lane *lane = graph_lane(judging->graph, thread);
	uint64_t *before_ns = sums->before_ns + judging->graph->first_wait[thread] + thread;
	size_t index = graph_wait_at(judging->graph, thread, time_ns);

	for (size_t *i = &sums->summed[thread]; *i < index; ++*i)
		before_ns[*i + 1] = before_ns[*i] + rest_ns_of(judging, &lane->waits.items[*i]);
	if (index == lane->waits.count || lane->waits.items[index].start_ns >= time_ns)
		return before_ns[index];

	const struct wait *wait = &lane->waits.items[index];

	return before_ns[index] + MIN(rest_ns_of(judging, wait), time_ns - wait->start_ns);
}

/* In the order of the edges a waker's own waits are judged first, so chains need one pass. */
static void judge_by_waker(struct judging *judging)
{
	const struct wait_graph *graph = judging->graph;
	size_t threads = graph_thread_count(graph);
	struct rest_sums sums = {
		.before_ns = xcalloc(graph->first_wait[threads] + threads + 1, sizeof(uint64_t)),
		.summed = xcalloc(threads + 1, sizeof(size_t)),
	};

	graph_for_each_edge(edge, graph) {
		const struct wait *wait = edge->wait;
		size_t number = wait_number(graph, wait);

		if (judging->rules[number] != RULE_LOOP || wait_lasts_until_the_end(graph, wait) ||
		    wait_was_handed_work(graph, wait))
			continue;

		thread_index waker = edge->awaited;
		uint64_t before_ns = rest_ns_until(judging, &sums, waker, wait->start_ns);
		uint64_t rest_ns =
			rest_ns_until(judging, &sums, waker, wait_woken_ns(wait)) - before_ns;

		if (rest_ns < wait->blocked_ns / TELLING_SHARE_DIVISOR)
			decide(judging, number, RULE_BUSY_WAKER);
	}
	free(sums.before_ns);
	free(sums.summed);
}

/* Returns whether that changes what the waits pass on, so that the blame no longer holds. */
static bool judge_by_delay(struct judging *judging, const struct blame *blame,
			   const struct lane *lane)
{
	size_t first = judging->graph->first_wait[lane - judging->graph->timeline->lanes.items];
	bool outdated = false;

	vec_for_each(wait, &lane->waits) {
		size_t number = first + (wait - lane->waits.items);

		if (!judging->idle[number] ||
		    (wait->runnable_ns <= wait->blocked_ns &&
		     blame->behind_blocked_ns[number] <=
			     (float)wait->blocked_ns / TELLING_SHARE_DIVISOR))
			continue;
		decide(judging, number,
		       wait->runnable_ns > wait->blocked_ns ? RULE_RUNNABLE : RULE_HOLDS_UP);
		outdated |= wait_awaited_thread(judging->graph, wait) != NO_THREAD;
	}
	return outdated;
}

/* Short waits are sampled, so those of a site are judged together. */
struct short_waits {
	uint64_t all_ns, delaying_ns;
};

static const struct wait_site *resting_site_of(const struct judging *judging,
					       const struct sample *sample)
{
	const struct wait_site *site =
		wait_sites_find(&judging->sites, sample->thread, sample->stack);

	return sample->state != STATE_ON_CPU && site && wait_rule_is_idle(site->rule) ? site : NULL;
}

/* Passes cannot tell which waits were mostly for a CPU, but the thread's totals tell whether that
 * is more than the delay of any wake-up. */
static unsigned idle_states_of(const struct recording *recording, thread_index thread)
{
	const uint64_t *ns = recording->threads.items[thread].totals.ns;
	bool lacks_cpu = recording->sample_only_ns &&
			 ns[STATE_RUNNABLE] > ns[STATE_BLOCKED] / TELLING_SHARE_DIVISOR;

	return 1U << STATE_BLOCKED | (lacks_cpu ? 0 : 1U << STATE_RUNNABLE);
}

static void judge_short_waits(const struct judging *judging, const struct blame *blame,
			      const struct lane *lane, struct short_waits *by_site,
			      struct map *idle)
{
	const struct wait_site *sites = judging->sites.list.items;
	struct span_cursor spans = { .lane = lane };

	for (size_t i = 0; i < lane->samples.count; i++) {
		const struct sample *sample = &lane->samples.items[i];
		const struct wait_site *site = resting_site_of(judging, sample);

		if (!site)
			continue;
		by_site[site - sites].all_ns += sample->weight_ns;
		by_site[site - sites].delaying_ns +=
			inside_span(&spans, sample->time_ns)
				? sample->weight_ns
				: blame_of_sample(blame, judging->graph, sample);
	}
	vec_for_each(sample, &lane->samples) {
		const struct wait_site *site = resting_site_of(judging, sample);
		const struct short_waits *waits = site ? &by_site[site - sites] : NULL;

		if (waits && waits->delaying_ns <= waits->all_ns / TELLING_SHARE_DIVISOR)
			map_put(idle, key_of_two(sample->thread, sample->stack),
				idle_states_of(judging->graph->recording, sample->thread));
	}
}

/* --sample-only meets few of a thread's waits, and the others are taken to be like them. */
static void judge_unsampled(const struct judging *judging, const struct lane *lane,
			    struct idle_set *set)
{
	const struct wait_graph *graph = judging->graph;
	uint64_t ns[2] = { 0 }; /* by whether it is idle */

	vec_for_each(wait, &lane->waits)
		ns[judging->idle[wait_number(graph, wait)]] += wait->blocked_ns;
	vec_for_each(sample, &lane->samples)
		if (sample->state == STATE_BLOCKED && !sample->made_up)
			ns[idle_set_has_sample(set, sample)] += sample->weight_ns;
	vec_for_each(sample, &lane->samples)
		if (sample->state != STATE_ON_CPU && sample->made_up && ns[true] > ns[false])
			map_put(&set->short_waits, key_of_two(sample->thread, sample->stack),
				idle_states_of(graph->recording, sample->thread));
}

static void judge_by_others(struct judging *judging, struct idle_rule *rule)
{
	AUTO_FREE struct short_waits *by_site =
		xcalloc(judging->sites.list.count, sizeof(*by_site));
	bool outdated = false;

	judge_by_waker(judging);
	blame_init(&rule->blame, judging->graph, judging->idle);
	for (thread_index i = 0; i < graph_thread_count(judging->graph); i++) {
		const struct lane *lane = graph_lane(judging->graph, i);

		outdated |= judge_by_delay(judging, &rule->blame, lane);
		judge_short_waits(judging, &rule->blame, lane, by_site, &rule->set.short_waits);
		if (judging->graph->recording->sample_only_ns)
			judge_unsampled(judging, lane, &rule->set);
	}
	if (outdated)
		blame_deinit(&rule->blame);
}

struct idle_rule *idle_rule_create(const struct wait_graph *graph)
{
	struct idle_rule *rule = xcalloc(1, sizeof(*rule));
	size_t threads = graph_thread_count(graph), waits = graph->first_wait[threads];
	struct judging judging = { .graph = graph,
				   .idle = xcalloc(waits + 1, sizeof(bool)),
				   .rules = xcalloc(waits + 1, 1) };

	rule->set.idle = judging.idle;
	rule->rules = judging.rules;
	wait_sites_init(&judging.sites, graph);
	judge_by_site(&judging);
	if (any_site_rests(&judging.sites))
		judge_by_others(&judging, rule);
	vec_for_each(site, &judging.sites.list)
		map_put(&rule->short_rules, key_of_two(site->stack, wait_rule_is_idle(site->rule)),
			site->rule + 1);
	wait_sites_deinit(&judging.sites);
	return rule;
}

void idle_rule_destroy(struct idle_rule *rule)
{
	if (!rule)
		return;
	idle_set_deinit(&rule->set);
	blame_deinit(&rule->blame);
	free(rule->rules);
	map_deinit(&rule->short_rules);
	free(rule);
}

struct error *idle_set_load(const struct input *input, struct idle_set *set,
			    struct catalog **catalog)
{
	CLEANUP(timeline_deinit) struct timeline timeline = { 0 };
	CLEANUP(wait_graph_deinit) struct wait_graph graph = { 0 };
	struct input any_name = *input;

	/* The rule ignores those filters, and judges each thread by all its time. */
	any_name.filter.comms.count = any_name.filter.containers.count = 0;
	TRY(wait_graph_load_events(&graph, &timeline, &any_name));

	struct idle_rule *rule = idle_rule_create(&graph);

	*set = rule->set;
	rule->set = (struct idle_set){ 0 };
	idle_rule_destroy(rule);
	set->thread_count = graph_thread_count(&graph);
	set->starts_ns = xcalloc(graph.first_wait[set->thread_count], sizeof(*set->starts_ns));
	vec_for_each(lane, &timeline.lanes)
		vec_for_each(wait, &lane->waits)
			set->starts_ns[wait_number(&graph, wait)] = wait->start_ns;
	set->first_wait = TAKE(graph.first_wait);
	*catalog = TAKE(timeline.recording.catalog);
	return NULL;
}

bool sample_is_idle(const struct idle_rule *rule, const struct sample *sample)
{
	return idle_set_has_sample(&rule->set, sample);
}

const bool *idle_rule_verdicts(const struct idle_rule *rule)
{
	return rule->set.idle;
}

const char *idle_rule_name(const struct idle_rule *rule, const struct wait_graph *graph,
			   const struct wait *wait, stack_id stack, bool blocked, bool idle)
{
	stack_id by_name = graph->traits[stack].by_name;
	uint64_t of_site = map_get(&rule->short_rules, key_of_two(by_name, idle));

	if (wait)
		return wait_rule_name(rule->rules[wait_number(graph, wait)]);
	if (!blocked && !idle)
		return wait_rule_name(RULE_RUNNABLE);
	if (of_site)
		return wait_rule_name(of_site - 1);
	if (idle)
		return wait_rule_name(RULE_UNSAMPLED);
	if (map_get(&rule->short_rules, key_of_two(by_name, true)))
		return wait_rule_name(RULE_HOLDS_UP);
	return wait_rule_name(graph->traits[stack].depth ? RULE_RUNNABLE : RULE_LOCK_OR_IO);
}

const struct blame *idle_rule_blame(const struct idle_rule *rule)
{
	return rule->blame.kept_ns ? &rule->blame : NULL;
}

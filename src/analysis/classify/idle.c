#include "analysis/classify/idle.h"

#include <sys/param.h>

#include "analysis/classify/wait_turns.h"

/* A waker that rested for less than this share of a wait was working on it, and a wait with others
 * behind this share of it is holding them up. */
enum {
	TELLING_SHARE_DIVISOR = 4
};

struct idle_rule {
	struct idle_set set; /* the graph finds its waits, so it has no index of them */
	struct blame blame;
};

struct judging {
	const struct wait_graph *graph;
	struct wait_sites sites;
	bool *idle;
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

static enum site_verdict verdict_at(const struct judging *judging, thread_index thread,
				    stack_id stack)
{
	const struct wait_site *site = wait_sites_find(&judging->sites, thread, stack);

	return site ? site->verdict : SITE_WORKING;
}

static bool any_site_is(const struct wait_sites *sites, enum site_verdict verdict)
{
	vec_for_each(site, &sites->list)
		if (site->verdict == verdict)
			return true;
	return false;
}

static void judge_by_site(struct judging *judging)
{
	const struct wait_graph *graph = judging->graph;
	/* By a stack's by_name, for one thread at a time. Each of its blocked waits has a site. */
	AUTO_FREE bool *rests =
		xcalloc(catalog_counts(graph->recording->catalog).stacks, sizeof(bool));
	const struct wait_site *sites = judging->sites.list.items;
	bool *idle = judging->idle;

	for (size_t thread = 0, next = 0; thread < graph_thread_count(graph); thread++) {
		struct span_cursor spans = { .lane = graph_lane(graph, thread) };

		for (; next < judging->sites.list.count && sites[next].thread == thread; next++)
			rests[sites[next].stack] = sites[next].verdict != SITE_WORKING;
		vec_for_each(wait, &spans.lane->waits) {
			*idle++ = !inside_span(&spans, wait->start_ns) && wait->blocked_ns &&
				  rests[graph->traits[wait->cause.stack].by_name];
		}
	}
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
		     cause_purpose(judging->graph, &wait->cause) != REASON_SLEEP;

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

	vec_for_each(edge, &graph->edges) {
		const struct wait *wait = edge->wait;
		bool *idle = &judging->idle[wait_number(graph, wait)];

		if (!*idle ||
		    verdict_at(judging, wait->thread, wait->cause.stack) !=
			    SITE_RESTING_UNLESS_WAKER_WORKS ||
		    wait_lasts_until_the_end(graph, wait) || wait_was_handed_work(graph, wait))
			continue;

		thread_index waker = edge->awaited;
		uint64_t before_ns = rest_ns_until(judging, &sums, waker, wait->start_ns);
		uint64_t rest_ns =
			rest_ns_until(judging, &sums, waker, wait_woken_ns(wait)) - before_ns;

		*idle = rest_ns >= wait->blocked_ns / TELLING_SHARE_DIVISOR;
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
		     blame->waits[number].blocked_ns <= wait->blocked_ns / TELLING_SHARE_DIVISOR))
			continue;
		judging->idle[number] = false;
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

	return sample->state != STATE_ON_CPU && site && site->verdict != SITE_WORKING ? site : NULL;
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
			map_put(idle, key_of_two(sample->thread, sample->stack), 1);
	}
}

static void judge_by_others(struct judging *judging, struct idle_rule *rule)
{
	AUTO_FREE struct short_waits *by_site =
		xcalloc(judging->sites.list.count, sizeof(*by_site));
	bool outdated = false;

	if (any_site_is(&judging->sites, SITE_RESTING_UNLESS_WAKER_WORKS))
		judge_by_waker(judging);
	blame_init(&rule->blame, judging->graph, judging->idle);
	for (thread_index i = 0; i < graph_thread_count(judging->graph); i++) {
		const struct lane *lane = graph_lane(judging->graph, i);

		outdated |= judge_by_delay(judging, &rule->blame, lane);
		judge_short_waits(judging, &rule->blame, lane, by_site, &rule->set.short_waits);
	}
	if (outdated)
		blame_deinit(&rule->blame);
}

struct idle_rule *idle_rule_create(const struct wait_graph *graph)
{
	struct idle_rule *rule = xcalloc(1, sizeof(*rule));
	size_t threads = graph_thread_count(graph), waits = graph->first_wait[threads];
	struct judging judging = { .graph = graph, .idle = xcalloc(waits + 1, sizeof(bool)) };

	rule->set.idle = judging.idle;
	wait_sites_init(&judging.sites, graph);
	wait_turns_gather(&judging.sites);
	wait_sites_judge(&judging.sites);
	if (any_site_is(&judging.sites, SITE_RESTING) ||
	    any_site_is(&judging.sites, SITE_RESTING_UNLESS_WAKER_WORKS)) {
		judge_by_site(&judging);
		judge_by_others(&judging, rule);
	}
	wait_sites_deinit(&judging.sites);
	return rule;
}

void idle_rule_destroy(struct idle_rule *rule)
{
	if (!rule)
		return;
	idle_set_deinit(&rule->set);
	blame_deinit(&rule->blame);
	free(rule);
}

struct error *idle_set_load(const struct input *input, struct idle_set *set,
			    struct catalog **catalog)
{
	CLEANUP(timeline_deinit) struct timeline timeline = { 0 };
	CLEANUP(wait_graph_deinit) struct wait_graph graph = { 0 };
	struct input any_name = *input;

	/* The rule ignores that filter, and judges each thread by all its time. */
	any_name.filter.comms.count = 0;
	TRY(wait_graph_load_events(&graph, &timeline, &any_name));

	struct idle_rule *rule = idle_rule_create(&graph);

	*set = rule->set;
	rule->set = (struct idle_set){ 0 };
	idle_rule_destroy(rule);
	/* The graph is done with both arrays. */
	vec_for_each(lane, &timeline.lanes)
		vec_for_each(wait, &lane->waits)
			graph.over_ns[wait_number(&graph, wait)] = wait->start_ns;
	set->thread_count = graph_thread_count(&graph);
	set->starts_ns = TAKE(graph.over_ns);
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

const struct blame *idle_rule_blame(const struct idle_rule *rule)
{
	return rule->blame.waits ? &rule->blame : NULL;
}

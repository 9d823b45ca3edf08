#include "analysis/findings/explanation.h"

#include "analysis/findings/request_index.h"
#include "analysis/graph/own_code.h"

enum {
	WORST_INSTANCES_MAX = 32,
	START_FRAMES = 3,
};

/* Connections to one endpoint are one. */
static uint64_t key_of_upstream(const struct catalog *catalog, object_id upstream)
{
	AUTO_FREE char *text = upstream ? upstream_name(catalog, upstream) : NULL;

	return text ? hash_string(text) : 0;
}

static struct site *site_of(struct sites *sites, const struct wait_graph *graph,
			    const struct activity *activity)
{
	const struct catalog *catalog = graph->recording->catalog;
	uint64_t who = key_of_family(catalog_string(catalog, activity_name(graph, activity)));
	uint64_t what = key_of_two(activity->released ? STATE_COUNT : activity->state,
				   activity->cause.reason);

	if (activity->state == STATE_BLOCKED) {
		what = hash_mix(what, (uintptr_t)own_function(graph, activity->cause.stack));
		what = hash_mix(what, key_of_upstream(catalog, activity->upstream));
	}
	return keyed_item(&sites->list, &sites->index, who, what);
}

void sites_add(struct sites *sites, const struct wait_graph *graph, const struct activity *activity,
	       uint64_t ns)
{
	if (!activity_is_known(activity) || !ns)
		return;

	struct site *site = site_of(sites, graph, activity);
	stack_id place = graph_place(graph, activity->cause.stack);

	if (site->ns) {
		site->several_threads |= site->at.thread != activity->thread;
		site->several_names |=
			activity_name(graph, &site->at) != activity_name(graph, activity);
		site->several_objects |= site->at.cause.object != activity->cause.object;
	}
	if (ns > site->longest_ns) {
		site->longest_ns = ns;
		site->at = *activity;
	}
	site->ns += ns;
	if (activity->state == STATE_ON_CPU && place)
		map_put(&site->cpu_stacks, place, map_get(&site->cpu_stacks, place) + ns);
}

/* The deepest stack that more than half of the time lies in, or else the heaviest. */
static stack_id common_stack(const struct wait_graph *graph, const struct map *stacks)
{
	const struct catalog *catalog = graph->recording->catalog;
	CLEANUP(map_deinit) struct map inside = { 0 };
	struct map_entry heaviest = { 0 };
	uint64_t all_ns = 0;
	stack_id deepest = 0;

	map_for_each(entry, stacks) {
		all_ns += entry->value;
		heaviest = entry->value > heaviest.value ? *entry : heaviest;
		for (stack_id at = entry->key; at; at = catalog_stack(catalog, at).caller) {
			stack_id named = graph->traits[at].by_name;

			map_put(&inside, named, map_get(&inside, named) + entry->value);
		}
	}
	map_for_each(entry, &inside)
		if (entry->value > all_ns / 2 &&
		    graph->traits[entry->key].depth > graph->traits[deepest].depth)
			deepest = entry->key;
	/* All that such work has in common is how its thread began. */
	if (deepest && graph->traits[deepest].depth <= START_FRAMES &&
	    !has_own_code(graph, deepest))
		return 0;
	return deepest ?: heaviest.key;
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->at.thread, b->at.thread) ?:
	       COMPARE(a->at.cause.stack, b->at.cause.stack);
}

void sites_finish(struct sites *sites, const struct wait_graph *graph)
{
	vec_for_each(site, &sites->list)
		if (site->at.state == STATE_ON_CPU)
			site->at.cause.stack = common_stack(graph, &site->cpu_stacks);
	vec_sort(&sites->list, compare_sites);
}

void sites_deinit(struct sites *sites)
{
	vec_for_each(site, &sites->list)
		map_deinit(&site->cpu_stacks);
	vec_deinit(&sites->list);
	key_index_deinit(&sites->index);
}

static bool end_tells_cause(const struct step *step)
{
	if (step->contention)
		return step->waiter.tasks ? step->end.state == STATE_ON_CPU
					  : step->holder.thread != NO_THREAD && !step->end.idle;
	/* While the worker is at earlier jobs, the path also strays into those who hand them in. */
	return !step->behind_job || !step->ends_in_server || delay_kind_of(step) != DELAY_SATURATED;
}

static void add_step(void *context, const struct step *step)
{
	struct explanation *explanation = context;
	const struct wait_graph *graph = step->summary->graph;
	uint64_t ns = scaled(step->ns, step->instance->weight);

	if (delay_kind_of(step) != explanation->delay->kind)
		return;
	sites_add(&explanation->waiters, graph, &step->waiter, ns);
	/* A thread that waits for work holds nothing: it took its turn later. */
	if (!step->holder.idle)
		sites_add(&explanation->holders, graph, &step->holder, ns);
	if (end_tells_cause(step))
		sites_add(&explanation->ends, graph, &step->end, ns);
	explanation->behind_jobs |= step->behind_job;
	explanation->full_upstream_ns += step->full_upstream ? ns : 0;
	if (step->full_upstream && explanation->full_upstream_ns > explanation->delay->ns / 2)
		explanation->full_upstream = step->full_upstream;
	if (step->pause &&
	    (!explanation->pause || step->pause->duration_ns > explanation->pause->duration_ns))
		explanation->pause = step->pause;
}

void explanation_init(struct explanation *explanation, struct stepper *stepper,
		      const struct summary *summary, const struct delay *delay)
{
	const struct instance *instances = delay->subject->instances.items;
	size_t worst = 0;

	*explanation = (struct explanation){ .summary = summary, .delay = delay };
	for (size_t i = 0; i < delay->subject->instances.count; i++) {
		if (!delay->instance_ns[i] || !delay_concerns(delay, i))
			continue;
		steps_each(stepper, delay->subject, &instances[i], add_step, explanation);
		if (!explanation->worst || delay->instance_ns[i] >= delay->instance_ns[worst]) {
			worst = i;
			explanation->worst = &instances[i];
		}
	}
	sites_finish(&explanation->waiters, summary->graph);
	sites_finish(&explanation->holders, summary->graph);
	sites_finish(&explanation->ends, summary->graph);
}

void explanation_deinit(struct explanation *explanation)
{
	sites_deinit(&explanation->waiters);
	sites_deinit(&explanation->holders);
	sites_deinit(&explanation->ends);
}

static void add_rivals(struct sites *rivals, const struct wait_graph *graph,
		       const struct instance *instance)
{
	const struct thread *threads = graph->recording->threads.items;

	for (thread_index thread = 0; thread < graph_thread_count(graph); thread++) {
		const struct lane *lane = graph_lane(graph, thread);

		if (thread == instance->thread ||
		    threads[thread].pid != threads[instance->thread].pid)
			continue;
		for (size_t i = lane_sample_at(lane, instance->interval.from_ns);
		     i < lane->samples.count &&
		     lane->samples.items[i].time_ns < instance->interval.to_ns;
		     i++) {
			const struct sample *sample = &lane->samples.items[i];

			if (sample->state == STATE_ON_CPU && !sample->made_up)
				sites_add(rivals, graph,
					  &(struct activity){ .thread = thread,
							      .comm = sample->comm,
							      .state = STATE_ON_CPU,
							      .cause.stack = sample->stack },
					  sample->weight_ns);
		}
	}
}

void explanation_find_rivals(const struct explanation *explanation, struct sites *rivals)
{
	const struct delay *delay = explanation->delay;
	size_t left = WORST_INSTANCES_MAX;

	for (size_t i = delay->subject->instances.count; i-- > 0 && left;) {
		if (!delay->instance_ns[i])
			continue;
		add_rivals(rivals, explanation->summary->graph,
			   &delay->subject->instances.items[i]);
		left--;
	}
	sites_finish(rivals, explanation->summary->graph);
}

struct activity activity_in(const struct wait *wait)
{
	return (struct activity){ .thread = wait->thread,
				  .comm = wait->waiter->comm,
				  .state = STATE_BLOCKED,
				  .cause = wait->waiter->cause,
				  .wait = wait,
				  .idle = true };
}

/* The runtime does not always show who asked. But that thread alone waits for the runtime's own
 * since before the pause. */
static struct activity requester_of(const struct wait_graph *graph, const struct pause *pause)
{
	stack_id stack = pause_stack(graph, pause);

	if (pause->requester != NO_THREAD && stack)
		return (struct activity){ .thread = pause->requester, .cause.stack = stack };
	for (thread_index thread = 0; thread < graph_thread_count(graph); thread++) {
		const struct lane *lane = graph_lane(graph, thread);
		size_t at = graph_wait_at(graph, thread, pause->start_ns + pause->duration_ns / 2);
		const struct wait *wait = at < lane->waits.count ? &lane->waits.items[at] : NULL;

		if (wait && wait_awaited_thread(graph, wait) == pause->thread &&
		    wait->start_ns <= pause->start_ns &&
		    graph->traits[wait->waiter->cause.stack].paused)
			return activity_in(wait);
	}
	return NOBODY;
}

/* A pause can begin before its requester is asleep. Then another with the same cause has to tell.
 */
struct activity explanation_find_requester(const struct explanation *explanation)
{
	const struct wait_graph *graph = explanation->summary->graph;
	const struct pause *longest = explanation->pause;
	struct activity requester = requester_of(graph, longest);

	vec_for_each(other, &graph->recording->pauses)
		if (requester.thread == NO_THREAD && other->thread == longest->thread &&
		    other->operation == longest->operation && other->cause == longest->cause)
			requester = requester_of(graph, other);
	return requester;
}

const struct wait *unfinished_wait_since(const struct wait_graph *graph, thread_index thread,
					 uint64_t time_ns)
{
	const struct lane *lane = graph_lane(graph, thread);
	const struct wait *last =
		lane->waits.count ? &lane->waits.items[lane->waits.count - 1] : NULL;

	return last && last->unfinished && wait_first_part(graph, last)->start_ns <= time_ns ? last
											     : NULL;
}

/* 0 if it cannot be the holder. Else the more frames it shares with the waiters, the higher. A
 * database says in a session's title if a transaction is open. */
static unsigned likeness(const struct wait_graph *graph, const struct wait *wait, stack_id other)
{
	const struct catalog *catalog = graph->recording->catalog;
	stack_id own = wait->waiter->cause.stack;
	const struct stack_traits *traits = &graph->traits[own];

	if (strstr(catalog_string(catalog, wait->waiter->label), "transaction"))
		return UINT16_MAX;
	if (traits->keeps_house || traits->primitive == PRIMITIVE_JOIN || !has_own_code(graph, own))
		return 0;
	while (own && other && graph->traits[own].by_name != graph->traits[other].by_name) {
		if (graph->traits[own].depth >= graph->traits[other].depth)
			own = catalog_stack(catalog, own).caller;
		else
			other = catalog_stack(catalog, other).caller;
	}
	return own && other ? graph->traits[own].depth : 0;
}

/* It does the same kind of work as the waiters, and has not moved either. */
void explanation_find_suspects(const struct explanation *explanation, struct sites *suspects)
{
	const struct wait_graph *graph = explanation->summary->graph;
	stack_id waiting_at = explanation->waiters.list.items[0].at.cause.stack;
	unsigned best = 1;

	for (thread_index thread = 0; thread < graph_thread_count(graph); thread++) {
		const struct wait *wait =
			unfinished_wait_since(graph, thread, explanation->worst->interval.from_ns);
		unsigned score = wait && !wait_is_for_lock(graph, wait)
					 ? likeness(graph, wait, waiting_at)
					 : 0;

		if (score < best)
			continue;
		if (score > best)
			sites_deinit(suspects);
		best = score;

		struct activity activity = activity_in(wait);

		sites_add(suspects, graph, &activity, wait_length_ns(wait));
	}
	sites_finish(suspects, graph);
}

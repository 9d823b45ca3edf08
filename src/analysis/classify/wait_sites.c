#include "analysis/classify/wait_sites.h"

#include "analysis/scan/task_waits.h"

enum {
	POOL_THREADS = 3,
	REPEATS = 3,
	/* Libraries put different numbers of frames under the same loop. */
	DEPTH_TOLERANCE = 3,
	WAITS_LOOKED_BACK = 8,
	/* Passing something on takes less than this, and working with it more. */
	HAND_OVER_NS = NS_PER_MS,
};

/* What the sites of one thread have in common. */
struct habits {
	uint16_t outermost_depth;
	uint64_t may_rest_ns;                 /* blocked at sites that could be idle */
	bool started_thread, started_process; /* that is recorded */
};

/* The threads that wait at the same place, or on the same futex. */
struct pool {
	uint32_t threads;
	thread_index latest;
	uint64_t blocked_ns, by_recorded_thread_ns, for_turn_ns;
};

struct pools {
	VEC(struct pool) list;
	struct key_index index;
};

static bool reason_is_stream(enum reason reason)
{
	return reason == REASON_PIPE || reason == REASON_SOCKET;
}

static bool site_has_futex(const struct wait_site *site)
{
	return site->reason == REASON_FUTEX && site->object;
}

/* Where no managed frame could be read, one stands for any number. */
static bool depth_is_known(const struct stack_traits *traits)
{
	return traits->whole &&
	       (!traits->unknown_depth || traits->unknown_depth < traits->managed_depth);
}

static bool at_least(uint64_t part, uint64_t whole, unsigned percent)
{
	return part >= proportion(whole, percent, 100);
}

static uint64_t site_key(const struct wait_graph *graph, thread_index thread, stack_id stack)
{
	return (uint64_t)thread << 32 | graph->traits[stack].by_name;
}

const struct wait_site *wait_sites_find(const struct wait_sites *sites, thread_index thread,
					stack_id stack)
{
	uint64_t position = map_get(&sites->index, site_key(sites->graph, thread, stack));

	return position ? &sites->list.items[position - 1] : NULL;
}

static enum origin tcp_origin(const struct wait_graph *graph, object_id id)
{
	const struct object *object = catalog_object(graph->recording->catalog, id);

	return object->protocol == PROTOCOL_TCP ? object->origin : ORIGIN_UNKNOWN;
}

static bool polls_listener(const struct wait_graph *graph, const struct cause *cause)
{
	return cause->reason == REASON_POLL && tcp_origin(graph, cause->object) == ORIGIN_LISTEN;
}

static struct wait_site *add_to_site(struct wait_sites *sites, thread_index thread,
				     const struct cause *cause, uint64_t blocked_ns)
{
	const struct stack_traits *traits = &sites->graph->traits[cause->stack];
	stack_id stack = traits->by_name;
	uint32_t *latest = &sites->latest[stack];

	/* Threads come one after the other, which spares a search of the index. */
	if (!*latest || sites->list.items[*latest - 1].thread != thread) {
		vec_push(&sites->list,
			 (struct wait_site){ .thread = thread,
					     .stack = stack,
					     .reason = cause_purpose(sites->graph, cause),
					     .only_began_before = true,
					     .only_accepts = true });
		*latest = sites->list.count;
		map_put(&sites->index, site_key(sites->graph, thread, stack), *latest);
	}

	struct wait_site *site = &sites->list.items[*latest - 1];

	site->object = cause->object ?: site->object;
	site->only_accepts = site->only_accepts && polls_listener(sites->graph, cause);
	site->need = wait_need_of(sites->graph->recording->catalog, traits, cause);
	site->never_idle |= !traits->depth || site->need == NEED_LOCK_OR_IO;
	site->blocked_ns += blocked_ns;
	site->sightings++;
	return site;
}

static bool is_last_before_exit(const struct wait_graph *graph, const struct wait *wait)
{
	const struct lane *lane = graph_lane(graph, wait->thread);
	const struct thread *thread = &graph->recording->threads.items[wait->thread];

	if (!thread->exited)
		return false;

	struct interval whole = wait_whole(graph, wait);

	/* Shutting down may take a few more waits, which are nothing beside this one. */
	if (thread->last_ns <= whole.to_ns + (whole.to_ns - whole.from_ns) / 50)
		return true;
	/* Tearing down a thread may wait a little longer, but not in its own code. */
	for (const struct wait *later = wait + 1; later < lane->waits.items + lane->waits.count;
	     later++)
		if (later->blocked_ns &&
		    !(graph->traits[later->waiter->cause.stack].kernel_activity & KERNEL_EXITS))
			return false;
	return true;
}

/* Whether `manager` is the kind of thread that tells `thread` to stop. */
static bool manages(const struct recording *recording, thread_index manager, thread_index thread)
{
	const struct thread *boss = &recording->threads.items[manager];
	const struct thread *worker = &recording->threads.items[thread];

	return boss->pid == worker->pid && (worker->parent == manager || boss->tid == boss->pid);
}

bool wait_lasts_until_the_end(const struct wait_graph *graph, const struct wait *wait)
{
	const struct wait *last = wait_last_part(graph, wait);
	unsigned activity = graph->traits[last->waker->stack].kernel_activity;
	thread_index waker = wait_awaited_thread(graph, last);

	if (last->unfinished && last->waker->kind == WAKER_UNKNOWN)
		return true;
	/* Nothing shows who woke it. */
	if (graph->recording->sample_only_ns && last->waker->kind == WAKER_UNKNOWN)
		return last->waiter->cause.reason == REASON_FUTEX &&
		       is_last_before_exit(graph, last);
	if (waker != NO_THREAD &&
	    (activity & KERNEL_EXITS ||
	     graph->traits[last->waiter->cause.stack].primitive == PRIMITIVE_JOIN))
		return true;
	return (activity & KERNEL_SIGNALS ||
		(waker != NO_THREAD && manages(graph->recording, waker, last->thread))) &&
	       is_last_before_exit(graph, last);
}

bool wait_was_handed_work(const struct wait_graph *graph, const struct wait *wait)
{
	const struct stack_traits *waiter = &graph->traits[wait->waiter->cause.stack];
	const struct stack_traits *waker =
		&graph->traits[wait_last_part(graph, wait)->waker->stack];

	return depth_is_known(waiter) && waker->user_depth > waiter->user_depth + DEPTH_TOLERANCE;
}

static void gather(struct wait_sites *sites, const struct lane *lane)
{
	vec_for_each(wait, &lane->waits) {
		if (!wait->blocked_ns)
			continue;

		struct wait_site *site =
			add_to_site(sites, wait->thread, &wait->waiter->cause, wait->blocked_ns);
		bool until_the_end = wait_lasts_until_the_end(sites->graph, wait);

		site->count++;
		site->never_idle |= wait->waiter->lock_owner != NO_THREAD;
		site->clipped |= wait->began_before || wait->unfinished || until_the_end;
		site->only_began_before &= wait->began_before;
		site->until_the_end_ns += until_the_end ? wait->blocked_ns : 0;
		if (wait_awaited_thread(sites->graph, wait) != NO_THREAD)
			site->by_recorded_thread_ns += wait->blocked_ns;
	}
	vec_for_each(sample, &lane->samples) {
		if (sample->state != STATE_BLOCKED || sample->made_up)
			continue;

		struct cause cause = { .stack = sample->stack,
				       .object = sample->object,
				       .reason = sample->reason,
				       .sleep_kind = sample->sleep_kind };
		struct wait_site *site =
			add_to_site(sites, sample->thread, &cause, sample->weight_ns);

		site->count += sample->unfinished
				       ? 1
				       : (double)sample->weight_ns / (double)MAX(sample->own_ns, 1);
		site->only_began_before = false;
	}
}

static struct wait_site *site_of(struct wait_sites *sites, const struct wait *wait)
{
	return (struct wait_site *)wait_sites_find(sites, wait->thread, wait->waiter->cause.stack);
}

static bool is_blocking_call(enum reason reason)
{
	return reason == REASON_SLEEP || reason_is_stream(reason) || reason_is_disk(reason);
}

/* The thread's last wait before that instant, but for preemptions and locks; or NULL. */
static const struct wait *wait_before(const struct wait_graph *graph, thread_index thread,
				      uint64_t time_ns)
{
	const struct wait *waits = graph_lane(graph, thread)->waits.items;
	size_t next = graph_wait_at(graph, thread, time_ns);

	for (size_t i = next; i-- > next - MIN(next, WAITS_LOOKED_BACK);)
		if (waits[i].blocked_ns && !wait_is_for_lock(graph, &waits[i]))
			return &waits[i];
	return NULL;
}

/* A semaphore, a barrier, or a stripped program's lock. On a condition, workers pass on jobs. */
static bool may_guard_work(const struct wait_graph *graph, const struct wait_site *site)
{
	return site_has_futex(site) && !site->never_idle &&
	       graph->traits[site->stack].primitive != PRIMITIVE_CONDITION;
}

/* Whether a thread that also waits there had what this one wanted, such as a connection or an
 * interpreter's lock. Workers wake each other too, but only to pass the word on. */
static bool waited_for_turn(const struct wait_sites *sites, const struct wait_edge *edge)
{
	const struct wait_site *peer =
		wait_sites_find(sites, edge->awaited, edge->wait->waiter->cause.stack);

	if (!peer)
		return false;

	const struct wait *before = wait_before(sites->graph, edge->awaited, edge->woken_ns);
	bool worked = !before || edge->woken_ns - wait_over_ns(before) >= HAND_OVER_NS;
	bool shares_futex = may_guard_work(sites->graph, peer) &&
			    peer->object == edge->wait->waiter->cause.object;

	return (before && is_blocking_call(cause_purpose(sites->graph, &before->waiter->cause))) ||
	       (worked && (edge->resumed || shares_futex));
}

/* Tells threads that queue for something from a pool that is parked at the same place. */
static void gather_turns(struct wait_sites *sites)
{
	const struct wait_graph *graph = sites->graph;
	AUTO_FREE bool *may_take_turns = xcalloc(graph_thread_count(graph) + 1, sizeof(bool));

	vec_for_each(site, &sites->list)
		may_take_turns[site->thread] |=
			is_blocking_call(site->reason) || may_guard_work(graph, site);
	graph_for_each_edge(edge, graph) {
		/* That much is known without fetching any wait. */
		if (!edge->resumed && !may_take_turns[edge->awaited])
			continue;
		if (waited_for_turn(sites, edge))
			site_of(sites, edge->wait)->for_turn_ns += edge->wait->blocked_ns;
	}
}

static struct habits *habits_of_all(const struct wait_sites *sites)
{
	size_t threads = graph_thread_count(sites->graph);
	struct habits *all = xcalloc(threads + 1, sizeof(*all));

	for (size_t i = 0; i < threads; i++) {
		const struct thread *recorded = sites->graph->recording->threads.items;
		thread_index parent = recorded[i].parent;

		all[i].outermost_depth = UINT16_MAX;
		if (parent == NO_THREAD)
			continue;
		all[parent].started_thread |= recorded[i].pid == recorded[parent].pid;
		all[parent].started_process |= recorded[i].pid != recorded[parent].pid;
	}
	vec_for_each(site, &sites->list) {
		const struct stack_traits *traits = &sites->graph->traits[site->stack];
		struct habits *habits = &all[site->thread];

		if (site->never_idle)
			continue;
		habits->may_rest_ns += site->blocked_ns;
		/* One wait while starting up says nothing about the thread's loop. */
		if (depth_is_known(traits) && site->sightings > 1)
			habits->outermost_depth = MIN(habits->outermost_depth, traits->user_depth);
	}
	return all;
}

static struct pool *pool_at(struct pools *pools, stack_id stack, object_id object)
{
	return keyed_item(&pools->list, &pools->index, stack, object);
}

static struct pool *pool_by_place(struct pools *pools, const struct wait_site *site)
{
	/* Threads that each read their own connection share no queue. */
	return pool_at(pools, site->stack, reason_is_stream(site->reason) ? site->object : 0);
}

static void pool_add(struct pool *pool, const struct wait_site *site)
{
	pool->threads += !pool->threads || pool->latest != site->thread;
	pool->latest = site->thread;
	pool->blocked_ns += site->blocked_ns;
	pool->by_recorded_thread_ns += site->by_recorded_thread_ns;
	pool->for_turn_ns += site->for_turn_ns;
}

static const struct pool *pool_of(struct pools *pools, const struct wait_site *site)
{
	if (site_has_futex(site) && pool_at(pools, 0, site->object)->threads >= POOL_THREADS)
		return pool_at(pools, 0, site->object);
	return pool_by_place(pools, site);
}

/* Many waits end at a timeout and tell nothing, so a smaller share of all is enough. */
static bool takes_turns(const struct pool *pool)
{
	return pool->for_turn_ns > MAX(pool->by_recorded_thread_ns / 2, pool->blocked_ns / 4);
}

static bool is_periodic_timer(const struct wait_site *site, const struct habits *habits,
			      const struct thread *thread)
{
	return (site->count >= REPEATS || site->clipped) &&
	       at_least(site->blocked_ns, habits->may_rest_ns, 95) &&
	       at_least(site->blocked_ns, site->blocked_ns + thread_on_cpu_ns(thread), 80);
}

/* No waker shows it under --sample-only, but only an exit ends these. */
static bool awaits_recorded_exit(const struct wait_graph *graph, const struct wait_site *site,
				 const struct habits *habits)
{
	return graph->recording->sample_only_ns &&
	       (site->reason == REASON_CHILD
			? habits->started_process
			: habits->started_thread &&
				  graph->traits[site->stack].primitive == PRIMITIVE_JOIN);
}

static enum wait_rule judge(const struct wait_graph *graph, const struct wait_site *site,
			    const struct habits *habits, const struct pool *pool)
{
	const struct thread *thread = &graph->recording->threads.items[site->thread];
	const struct stack_traits *traits = &graph->traits[site->stack];
	enum origin origin = tcp_origin(graph, site->object);
	bool pooled = pool->threads >= POOL_THREADS;

	if (site->never_idle)
		return RULE_LOCK_OR_IO;
	if (thread->task_kind != TASK_THREAD)
		return task_waits_are_idle(
			       &(struct task_waits){ .stack = site->stack, .reason = site->reason },
			       graph->recording->catalog)
			       ? RULE_NO_WORK
			       : RULE_BLOCKING_CALL;
	if (origin == ORIGIN_CONNECT)
		return RULE_ANSWER;
	if (site->need == NEED_WORK || site->only_accepts)
		return RULE_NO_WORK;
	if (traits->whole && traits->user_depth > habits->outermost_depth + DEPTH_TOLERANCE &&
	    origin != ORIGIN_ACCEPT)
		return RULE_MID_JOB;
	if (site->reason == REASON_SLEEP)
		return is_periodic_timer(site, habits, thread) ? RULE_TIMER_LOOP
							       : RULE_BLOCKING_CALL;
	if (at_least(site->until_the_end_ns, site->blocked_ns, 90) ||
	    awaits_recorded_exit(graph, site, habits))
		return RULE_PARKED;
	if (traits->primitive == PRIMITIVE_FUTURE)
		return RULE_ANSWER;
	if (reason_is_stream(site->reason))
		return origin == ORIGIN_ACCEPT || pooled ||
				       (site->only_began_before && !site->by_recorded_thread_ns)
			       ? RULE_INPUT
			       : RULE_BLOCKING_CALL;
	if (pooled)
		return takes_turns(pool) ? RULE_TURNS : RULE_POOL;
	if (site->reason == REASON_CHILD ||
	    (site->count < REPEATS && !site->clipped && !site->by_recorded_thread_ns))
		return RULE_BLOCKING_CALL;
	return RULE_LOOP;
}

static void judge_all(struct wait_sites *sites)
{
	const struct wait_graph *graph = sites->graph;
	struct pools pools = { 0 };
	AUTO_FREE struct habits *habits = habits_of_all(sites);

	vec_for_each(site, &sites->list) {
		pool_add(pool_by_place(&pools, site), site);
		if (site_has_futex(site))
			pool_add(pool_at(&pools, 0, site->object), site);
	}
	vec_for_each(site, &sites->list)
		site->rule = judge(graph, site, &habits[site->thread], pool_of(&pools, site));
	vec_deinit(&pools.list);
	key_index_deinit(&pools.index);
}

void wait_sites_init(struct wait_sites *sites, const struct wait_graph *graph)
{
	*sites = (struct wait_sites){
		.graph = graph,
		.latest =
			xcalloc(catalog_counts(graph->recording->catalog).stacks, sizeof(uint32_t)),
	};
	vec_for_each(lane, &graph->timeline->lanes)
		gather(sites, lane);
	gather_turns(sites);
	judge_all(sites);
}

void wait_sites_deinit(struct wait_sites *sites)
{
	vec_deinit(&sites->list);
	map_deinit(&sites->index);
	free(TAKE(sites->latest));
}

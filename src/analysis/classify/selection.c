#include "analysis/classify/selection.h"

struct visit {
	const struct selection *selection;
	void (*take)(void *context, const struct wait_share *share);
	void *context;
};

void selection_init(struct selection *selection, const struct wait_graph *graph,
		    const struct idle_rule *idle, const struct filter *filter)
{
	*selection = (struct selection){ .graph = graph, .idle = idle, .filter = filter };
	selection->owns_blame = !idle_rule_blame(idle);
	if (selection->owns_blame)
		blame_init(&selection->blame, graph, idle_rule_verdicts(idle));
	else
		selection->blame = *idle_rule_blame(idle);
}

void selection_deinit(struct selection *selection)
{
	if (selection->owns_blame)
		blame_deinit(&selection->blame);
}

static inline void offer(const struct visit *visit, struct wait_share *share)
{
	const struct selection *selection = visit->selection;

	share->cause.stack = selection->graph->traits[share->cause.stack].by_name;
	if ((share->blocked_ns || share->runnable_ns) &&
	    !(share->idle && selection->filter->no_idle))
		visit->take(visit->context, share);
}

static void visit_waits(const struct visit *visit, thread_index thread)
{
	const struct selection *selection = visit->selection;
	const struct wait_graph *graph = selection->graph;
	const struct lane *lane = graph_lane(graph, thread);
	const bool *idle = idle_rule_verdicts(selection->idle);
	bool blocked = filter_has_state(selection->filter, STATE_BLOCKED);
	bool runnable = filter_has_state(selection->filter, STATE_RUNNABLE);
	uint64_t parts_ns = 0, blocked_parts_ns = 0;

	vec_for_each(wait, &lane->waits) {
		size_t number = graph->first_wait[thread] + (wait - lane->waits.items);
		const struct wait *last = &lane->waits.items[graph->last_part[number]];
		struct wait_share share = {
			.wait = wait,
			.thread = wait->thread,
			.comm = wait->waiter->comm,
			.cause = wait->waiter->cause,
			.blocked_ns = blocked ? wait->blocked_ns : 0,
			.runnable_ns = runnable ? wait->runnable_ns : 0,
			.behind_ns = blame_of_wait(&selection->blame, number),
			.idle = idle[number],
		};

		share.runnable_length_ns = share.runnable_ns;
		/* Timeouts that lead to nothing else are so many waits. */
		if (last != wait && blocked && !share.idle && !idle[number + (last - wait)] &&
		    last->waker->kind != WAKER_TIMER) {
			parts_ns += share.blocked_ns + share.runnable_ns;
			blocked_parts_ns += share.blocked_ns;
		} else {
			share.count = 1;
			share.length_ns = share.blocked_ns + share.runnable_ns;
			share.blocked_length_ns = share.blocked_ns;
		}
		if (last == wait && wait->blocked_ns) {
			share.length_ns += parts_ns;
			share.blocked_length_ns += blocked_parts_ns;
			parts_ns = blocked_parts_ns = 0;
		}
		if (!share.blocked_ns)
			share.cause =
				(struct cause){ .stack = wait->waiter->cause.stack,
						.cgroup = wait->waiter->cause.cgroup,
						.queue_reason = wait->waiter->cause.queue_reason };
		if (!wait->other_name)
			offer(visit, &share);
	}
}

static struct wait_share share_of_sample(const struct selection *selection,
					 const struct sample *sample)
{
	struct wait_share share = {
		.thread = sample->thread,
		.comm = sample->comm,
		.cause.stack = sample->stack,
		.behind_ns = blame_of_sample(&selection->blame, selection->graph, sample),
		.is_uncounted = sample->unfinished,
		.count = sample->own_ns && !sample->unfinished
				 ? (double)sample->weight_ns / (double)sample->own_ns
				 : 0,
		.length_ns = sample->own_ns,
		.idle = sample_is_idle(selection->idle, sample),
	};

	if (sample->state == STATE_RUNNABLE) {
		share.runnable_ns = sample->weight_ns;
		share.runnable_length_ns = sample->own_ns;
		share.cause.queue_reason = sample->reason;
		share.cause.cgroup = sample->holder;
	} else {
		share.blocked_ns = sample->weight_ns;
		share.blocked_length_ns = sample->own_ns;
		share.cause.object = sample->object;
		share.cause.holder = sample->holder;
		share.cause.reason = sample->reason;
		share.cause.sleep_kind = sample->sleep_kind;
	}
	return share;
}

static bool is_runnable_part(const struct sample *blocked, const struct sample *next)
{
	return blocked->state == STATE_BLOCKED && next->state == STATE_RUNNABLE && !next->made_up &&
	       next->stack == blocked->stack && next->time_ns == blocked->time_ns + blocked->own_ns;
}

static void visit_short_waits(const struct visit *visit, const struct lane *lane)
{
	const struct selection *selection = visit->selection;

	for (size_t i = 0; i < lane->samples.count; i++) {
		const struct sample *sample = &lane->samples.items[i];

		if (sample->state == STATE_ON_CPU || sample->other_name ||
		    !filter_has_state(selection->filter, sample->state))
			continue;

		struct wait_share share = share_of_sample(selection, sample);

		if (i + 1 < lane->samples.count && is_runnable_part(sample, sample + 1) &&
		    filter_has_state(selection->filter, STATE_RUNNABLE)) {
			struct wait_share rest = share_of_sample(selection, sample + 1);

			share.runnable_ns = rest.runnable_ns;
			share.behind_ns += rest.behind_ns;
			share.length_ns += rest.length_ns;
			share.runnable_length_ns = rest.length_ns;
			share.count = share.is_uncounted
					      ? 0
					      : (double)(share.blocked_ns + share.runnable_ns) /
							(double)share.length_ns;
			share.cause.queue_reason = rest.cause.queue_reason;
			i++;
		}
		offer(visit, &share);
	}
}

void selection_each_wait(const struct selection *selection,
			 void (*take)(void *context, const struct wait_share *share), void *context)
{
	struct visit visit = { .selection = selection, .take = take, .context = context };

	for (thread_index i = 0; i < graph_thread_count(selection->graph); i++) {
		if (!selection_has_thread(selection, i))
			continue;
		visit_waits(&visit, i);
		visit_short_waits(&visit, graph_lane(selection->graph, i));
	}
}

void selection_each_running(const struct selection *selection,
			    void (*take)(void *context, const struct sample *sample), void *context)
{
	if (!filter_has_state(selection->filter, STATE_ON_CPU))
		return;
	for (thread_index i = 0; i < graph_thread_count(selection->graph); i++) {
		if (!selection_has_thread(selection, i))
			continue;
		vec_for_each(sample, &graph_lane(selection->graph, i)->samples)
			if (sample->state == STATE_ON_CPU && !sample->other_name)
				take(context, sample);
	}
}

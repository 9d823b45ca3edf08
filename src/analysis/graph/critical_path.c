#include "analysis/graph/critical_path.h"

#include <sys/param.h>

#include "base/map.h"

enum {
	LINKS_DEEP_MAX = 1024,
	/* Short waits that take less than this share of a stretch are no step of their own. */
	NEGLIGIBLE_DIVISOR = 10,
};

/* One thread's part of the path, from_ns to to_ns. */
struct leg {
	struct critical_path *path;
	const struct wait_graph *graph;
	thread_index thread;
	uint32_t link;
	unsigned depth;
	uint64_t from_ns, to_ns;
	/* When this thread woke the one before it. Nothing later can explain that wait. */
	uint64_t horizon_ns;
};

static void walk(const struct leg *leg);

static bool continues(const struct path_segment *last, const struct path_segment *next)
{
	return last->thread == next->thread && last->link == next->link &&
	       last->state == next->state && last->stack == next->stack &&
	       last->wait == next->wait && last->stop == next->stop;
}

static void add_segment(const struct leg *leg, struct path_segment segment)
{
	struct critical_path *path = leg->path;
	struct path_segment *last =
		path->segments.count ? &path->segments.items[path->segments.count - 1] : NULL;

	if (!segment.duration_ns)
		return;
	segment.thread = leg->thread;
	segment.link = leg->link;
	segment.stack = leg->graph->traits[segment.stack].by_name;
	segment.comm = segment.comm ?: leg->graph->recording->threads.items[leg->thread].comm;
	if (!totals_sum(&segment.spent))
		segment.spent.ns[segment.state] = segment.duration_ns;
	if (!last || !continues(last, &segment)) {
		vec_push(&path->segments, segment);
		return;
	}
	last->duration_ns += segment.duration_ns;
	totals_add(&last->spent, &segment.spent);
}

static void add_blocked(const struct leg *leg, const struct wait *wait, uint64_t from_ns,
			uint64_t to_ns, enum path_stop stop)
{
	add_segment(leg, (struct path_segment){ .start_ns = from_ns,
						.duration_ns = to_ns - from_ns,
						.wait = wait,
						.comm = wait->waiter->comm,
						.object = wait->waiter->cause.object,
						.stack = wait->waiter->cause.stack,
						.state = PATH_BLOCKED,
						.reason = wait->waiter->cause.reason,
						.stop = stop });
}

static bool is_on_chain(const struct leg *leg, thread_index thread)
{
	return thread == leg->thread || leg->graph->waits_on_path[thread];
}

static void follow(const struct leg *leg, const struct path_link *link, uint64_t horizon_ns)
{
	vec_push(&leg->path->links, *link);
	leg->graph->waits_on_path[link->waiter] = true;
	walk(&(struct leg){ .path = leg->path,
			    .graph = leg->graph,
			    .thread = link->awaited,
			    .link = leg->path->links.count - 1,
			    .depth = leg->depth + 1,
			    .from_ns = link->from_ns,
			    .to_ns = link->to_ns,
			    .horizon_ns = horizon_ns });
	leg->graph->waits_on_path[link->waiter] = false;
}

static enum path_stop stop_at(const struct wait *wait)
{
	switch (wait->waker->kind) {
	case WAKER_TIMER:
		return STOP_TIMER;
	case WAKER_IRQ:
	case WAKER_SOFTIRQ:
		return STOP_INTERRUPT;
	case WAKER_THREAD:
		return wait->waker->task.thread ? STOP_UNKNOWN_WAKER : STOP_OUTSIDE;
	default:
		return wait->unfinished ? STOP_UNFINISHED : STOP_UNKNOWN_WAKER;
	}
}

/* `wait` is the part that explains the time, and `awaited` is NO_THREAD if it names no thread. */
static void walk_blocked(const struct leg *leg, const struct wait *wait, thread_index awaited,
			 uint64_t from_ns, uint64_t to_ns)
{
	if (from_ns >= to_ns)
		return;
	if (awaited == NO_THREAD)
		add_blocked(leg, wait, from_ns, to_ns, stop_at(wait));
	else if (is_on_chain(leg, awaited))
		add_blocked(leg, wait, from_ns, to_ns, STOP_CYCLE);
	else if (leg->depth >= LINKS_DEEP_MAX)
		add_blocked(leg, wait, from_ns, to_ns, STOP_TOO_DEEP);
	else
		follow(leg,
		       &(struct path_link){ .from_ns = from_ns,
					    .to_ns = to_ns,
					    .wait = wait,
					    .waiter = leg->thread,
					    .awaited = awaited,
					    .outer = leg->link },
		       wait_woken_ns(wait));
}

/* Returns the instant reached. */
static uint64_t walk_wait(const struct leg *leg, const struct wait *part, uint64_t from_ns)
{
	const struct wait *wait = wait_last_part(leg->graph, part);
	thread_index awaited = wait_awaited_thread(leg->graph, part);

	/* It woke the thread before it between two parts, so it was waiting for that timeout. */
	if (wait != part && wait_woken_ns(wait) > leg->horizon_ns) {
		wait = part;
		awaited = NO_THREAD;
	}

	uint64_t to_ns = MIN(wait_over_ns(wait), leg->to_ns);
	uint64_t woken_ns = MIN(MAX(wait_woken_ns(wait), from_ns), to_ns);

	walk_blocked(leg, wait, awaited, from_ns, woken_ns);
	add_segment(leg, (struct path_segment){ .start_ns = woken_ns,
						.duration_ns = to_ns - woken_ns,
						.wait = wait,
						.comm = wait->waiter->comm,
						.object = wait->waiter->cause.object,
						.stack = wait->waiter->cause.stack,
						.state = PATH_RUNNABLE,
						.reason = wait->waiter->cause.queue_reason });
	return to_ns;
}

/* The totals of the next duration_ns, taken in proportion out of what is left. */
static struct totals take_totals(struct totals *left, uint64_t duration_ns)
{
	struct totals taken = totals_prefix(left, duration_ns);

	*left = totals_since(left, &taken);
	return taken;
}

static bool is_running_sample(const struct sample *sample)
{
	return sample->state == STATE_ON_CPU && !sample->made_up;
}

/* For a piece that is shorter than the sampling period: a neighbour from the same stretch. */
static const struct sample *sample_near(const struct lane *lane, const struct stretch *stretch,
					size_t next)
{
	struct interval whole = { stretch->start_ns,
				  stretch->start_ns + totals_sum(&stretch->totals) };

	for (size_t i = next ? next - 1 : 0; i <= next && i < lane->samples.count; i++) {
		const struct sample *sample = &lane->samples.items[i];

		if (is_running_sample(sample) && interval_overlap(whole, sample->time_ns, 1))
			return sample;
	}
	return NULL;
}

/* Adds the first duration_ns of *left, and moves *now_ns past it. */
static void add_running(const struct leg *leg, const struct sample *sample, uint64_t *now_ns,
			uint64_t duration_ns, struct totals *left)
{
	add_segment(leg, (struct path_segment){ .start_ns = *now_ns,
						.duration_ns = duration_ns,
						.spent = take_totals(left, duration_ns),
						.sample = sample,
						.comm = sample ? sample->comm : 0,
						.stack = sample ? sample->stack : 0,
						.state = PATH_ON_CPU });
	*now_ns += duration_ns;
}

/* The samples share out the time in their order, each by its weight. */
static void walk_running(const struct leg *leg, const struct stretch *stretch, uint64_t from_ns,
			 uint64_t to_ns, struct totals spent)
{
	const struct lane *lane = graph_lane(leg->graph, leg->thread);
	size_t first = lane_sample_at(lane, from_ns);
	size_t end = lane_sample_at(lane, to_ns);
	uint64_t weight_left = 0;

	for (size_t i = first; i < end; i++)
		if (is_running_sample(&lane->samples.items[i]))
			weight_left += lane->samples.items[i].weight_ns;
	for (size_t i = first; i < end && weight_left; i++) {
		const struct sample *sample = &lane->samples.items[i];

		if (!is_running_sample(sample))
			continue;
		add_running(leg, sample, &from_ns,
			    proportion(totals_sum(&spent), sample->weight_ns, weight_left), &spent);
		weight_left -= sample->weight_ns;
	}
	add_running(leg, sample_near(lane, stretch, first), &from_ns, totals_sum(&spent), &spent);
}

/* Of the sampled waits on that stack, one that was ended from where most of them were. */
static const struct sample *usual_waker(const struct leg *leg, struct interval during,
					stack_id stack)
{
	const struct lane *lane = graph_lane(leg->graph, leg->thread);
	CLEANUP(map_deinit) struct map weights = { 0 };
	const struct sample *usual = NULL;
	uint64_t heaviest_ns = 0;

	for (size_t i = lane_sample_at(lane, during.from_ns);
	     i < lane->samples.count && lane->samples.items[i].time_ns < during.to_ns; i++) {
		const struct sample *sample = &lane->samples.items[i];

		if (!sample->waker || leg->graph->traits[sample->stack].by_name != stack)
			continue;

		stack_id place = graph_place(leg->graph, sample->waker_stack);
		uint64_t weight_ns = map_get(&weights, place) + sample->weight_ns;

		map_put(&weights, place, weight_ns);
		usual = weight_ns > heaviest_ns ? sample : usual;
		heaviest_ns = MAX(heaviest_ns, weight_ns);
	}
	return usual;
}

/* It takes the end of the time from from_ns to to_ns, and the stack that is heaviest in all. */
static void walk_mixed(const struct leg *leg, uint64_t from_ns, uint64_t to_ns, struct totals spent)
{
	const struct lane *lane = graph_lane(leg->graph, leg->thread);
	struct path_segment segment = { .start_ns = to_ns - totals_sum(&spent),
					.duration_ns = totals_sum(&spent),
					.spent = spent,
					.state = PATH_MIXED };
	CLEANUP(map_deinit) struct map weights = { 0 };
	uint64_t heaviest_ns = 0;

	for (size_t i = lane_sample_at(lane, from_ns);
	     i < lane->samples.count && lane->samples.items[i].time_ns < to_ns; i++) {
		const struct sample *sample = &lane->samples.items[i];
		stack_id stack = leg->graph->traits[sample->stack].by_name;

		if (sample->state == STATE_ON_CPU || sample->made_up || !sample->weight_ns)
			continue;

		uint64_t weight_ns = map_get(&weights, stack) + sample->weight_ns;

		map_put(&weights, stack, weight_ns);
		if (weight_ns <= heaviest_ns)
			continue;
		heaviest_ns = weight_ns;
		if (stack != segment.stack || sample->state == STATE_BLOCKED)
			segment.reason = sample->reason;
		segment.stack = stack;
		segment.object = sample->object;
		segment.comm = sample->comm;
	}
	segment.sample = usual_waker(leg, (struct interval){ from_ns, to_ns }, segment.stack);
	add_segment(leg, segment);
}

static uint64_t walk_stretch(const struct leg *leg, const struct stretch *stretch, uint64_t from_ns)
{
	struct totals whole = stretch->totals;
	uint64_t whole_ns = totals_sum(&whole), waiting_ns = whole_ns - whole.ns[STATE_ON_CPU];
	uint64_t to_ns = MIN(stretch->start_ns + whole_ns, leg->to_ns);
	struct totals spent = take_totals(&whole, to_ns - from_ns);

	if (waiting_ns > whole_ns / 2) {
		walk_mixed(leg, from_ns, to_ns, spent);
	} else if (waiting_ns <= whole_ns / NEGLIGIBLE_DIVISOR) {
		walk_running(leg, stretch, from_ns, to_ns, spent);
	} else {
		struct totals running = { .ns[STATE_ON_CPU] = spent.ns[STATE_ON_CPU] };

		walk_running(leg, stretch, from_ns, to_ns, running);
		walk_mixed(leg, from_ns, to_ns, totals_since(&spent, &running));
	}
	return to_ns;
}

/* The nearest thread on the chain that is known to have been waiting takes the time. */
static void walk_unrecorded(const struct leg *leg, uint64_t from_ns, uint64_t to_ns)
{
	const struct thread *thread = &leg->graph->recording->threads.items[leg->thread];
	struct leg waiting = *leg;

	if (to_ns <= thread->first_ns && thread->parent != NO_THREAD &&
	    leg->depth < LINKS_DEEP_MAX && !is_on_chain(leg, thread->parent)) {
		follow(leg,
		       &(struct path_link){ .from_ns = from_ns,
					    .to_ns = to_ns,
					    .waiter = leg->thread,
					    .awaited = thread->parent,
					    .outer = leg->link },
		       thread->first_ns);
		return;
	}
	while (waiting.link != NO_LINK) {
		const struct path_link *link = &leg->path->links.items[waiting.link];

		waiting.thread = link->waiter;
		waiting.link = link->outer;
		if (link->wait) {
			add_blocked(&waiting, link->wait, from_ns, to_ns, STOP_NOT_RECORDED);
			return;
		}
	}
	add_segment(&waiting, (struct path_segment){ .start_ns = from_ns,
						     .duration_ns = to_ns - from_ns,
						     .state = PATH_BLOCKED,
						     .stop = STOP_NOT_RECORDED });
}

static void walk(const struct leg *leg)
{
	const struct lane *lane = graph_lane(leg->graph, leg->thread);

	for (uint64_t now_ns = leg->from_ns; now_ns < leg->to_ns;) {
		size_t wait = graph_wait_at(leg->graph, leg->thread, now_ns);
		uint64_t wait_ns =
			wait < lane->waits.count ? lane->waits.items[wait].start_ns : UINT64_MAX;
		struct stretch stretch = { .start_ns = UINT64_MAX };

		if (wait_ns <= now_ns) {
			now_ns = walk_wait(leg, &lane->waits.items[wait], now_ns);
		} else if (lane_stretch_at(lane, now_ns, &stretch) && stretch.start_ns <= now_ns) {
			now_ns = walk_stretch(leg, &stretch, now_ns);
		} else {
			uint64_t known_ns = MIN(MIN(wait_ns, stretch.start_ns), leg->to_ns);

			walk_unrecorded(leg, now_ns, known_ns);
			now_ns = known_ns;
		}
	}
}

void critical_path_find(struct critical_path *path, const struct wait_graph *graph,
			thread_index thread, uint64_t from_ns, uint64_t to_ns)
{
	path->segments.count = path->links.count = 0;
	walk(&(struct leg){ .path = path,
			    .graph = graph,
			    .thread = thread,
			    .link = NO_LINK,
			    .from_ns = from_ns,
			    .to_ns = to_ns,
			    .horizon_ns = UINT64_MAX });
}

void critical_path_find_own(struct critical_path *path, const struct wait_graph *graph,
			    thread_index thread, struct interval interval)
{
	path->segments.count = path->links.count = 0;
	walk(&(struct leg){ .path = path,
			    .graph = graph,
			    .thread = thread,
			    .link = NO_LINK,
			    .depth = LINKS_DEEP_MAX,
			    .from_ns = interval.from_ns,
			    .to_ns = interval.to_ns,
			    .horizon_ns = UINT64_MAX });
}

void critical_path_deinit(struct critical_path *path)
{
	vec_deinit(&path->segments);
	vec_deinit(&path->links);
}

const char *path_state_name(enum path_state state)
{
	return state == PATH_MIXED ? "mixed" : state_name((enum state)state);
}

const char *path_stop_name(enum path_stop stop)
{
	static const char *const names[STOP_COUNT] = {
		[STOP_NONE] = "",
		[STOP_TIMER] = "timer",
		[STOP_INTERRUPT] = "interrupt",
		[STOP_OUTSIDE] = "outside",
		[STOP_UNFINISHED] = "unfinished",
		[STOP_UNKNOWN_WAKER] = "unknown_waker",
		[STOP_NOT_RECORDED] = "not_recorded",
		[STOP_CYCLE] = "cycle",
		[STOP_TOO_DEEP] = "too_deep",
	};

	return names[stop];
}

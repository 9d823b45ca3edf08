#include "analysis/graph/wait_graph.h"

#include <sys/param.h>

#include "base/heap.h"
#include "base/units.h"

/* Between two parts of a wait the thread does little: at most this, or a share of the first. */
#define RESUME_WORK_NS NS_PER_MS
enum {
	RESUME_WORK_DIVISOR = 4,
	EDGES_FETCHED_AHEAD = 8,
};

static bool was_interrupted(const struct wait_graph *graph, const struct wait *wait)
{
	enum reason reason = wait->waiter->cause.reason;
	unsigned activity = graph->traits[wait->waker->stack].kernel_activity;

	if (wait->unfinished)
		return false;
	/* A child's exit comes as a signal, and is what a shell or make was waiting for. */
	if (activity & KERNEL_EXITS && (reason == REASON_CHILD || reason == REASON_POLL))
		return false;
	if (activity & KERNEL_SIGNALS)
		return reason != REASON_SIGNAL;
	/* Some kernels let a wake-up go unseen. */
	if (wait->waker->kind == WAKER_UNKNOWN)
		return wait->waiter->cause.timed;
	/* To a sleep, or a timer descriptor, the timer is the end and no timeout. */
	return wait->waker->kind == WAKER_TIMER && reason != REASON_SLEEP && reason != REASON_EVENT;
}

/* A glibc condition has two neighbouring futexes, and sends new waiters to each in turn. */
static bool same_object(const struct wait_graph *graph, const struct cause *a,
			const struct cause *b)
{
	enum primitive primitive = graph->traits[a->stack].primitive;

	if (a->object == b->object)
		return true;
	if (a->reason != REASON_FUTEX ||
	    (primitive != PRIMITIVE_CONDITION && primitive != PRIMITIVE_RUNTIME_LOCK))
		return false;

	uint64_t first = futex_position(catalog_object(graph->recording->catalog, a->object));
	uint64_t second = futex_position(catalog_object(graph->recording->catalog, b->object));

	return MAX(first, second) - MIN(first, second) == sizeof(uint32_t);
}

/* A restarted system call has other kernel frames, so only the user's are compared. */
static bool same_place(const struct wait_graph *graph, const struct wait *a, const struct wait *b)
{
	return a->waiter->cause.reason == b->waiter->cause.reason &&
	       graph->traits[a->waiter->cause.stack].depth &&
	       graph_place(graph, a->waiter->cause.stack) ==
		       graph_place(graph, b->waiter->cause.stack) &&
	       same_object(graph, &a->waiter->cause, &b->waiter->cause);
}

static void join_parts(struct wait_graph *graph, thread_index thread)
{
	const struct lane *lane = graph_lane(graph, thread);
	uint32_t *last_part = graph->last_part + graph->first_wait[thread];
	const struct wait *next = NULL;
	uint64_t preempted_ns = 0;

	for (size_t i = lane->waits.count; i-- > 0;) {
		const struct wait *wait = &lane->waits.items[i];

		last_part[i] = i;
		if (!wait->blocked_ns) {
			preempted_ns += wait->runnable_ns;
			continue;
		}
		if (next && was_interrupted(graph, wait) && same_place(graph, wait, next) &&
		    next->start_ns - wait_over_ns(wait) - preempted_ns <=
			    MAX(RESUME_WORK_NS, wait->blocked_ns / RESUME_WORK_DIVISOR))
			last_part[i] = last_part[next - lane->waits.items];
		next = wait;
		preempted_ns = 0;
	}
}

/* A condition in a runtime's own state is its lock, also where no frame has a name to say so. */
static void note_futex(struct wait_graph *graph, stack_id stack, object_id object)
{
	const struct object *futex = catalog_object(graph->recording->catalog, object);

	if (futex->kind == OBJECT_LOCK ||
	    (graph->traits[stack].primitive == PRIMITIVE_CONDITION && futex->runtime))
		graph->traits[stack].primitive = PRIMITIVE_RUNTIME_LOCK;
}

static void note_futexes(struct wait_graph *graph, const struct lane *lane)
{
	if (lane_waits_for(lane, REASON_FUTEX)) {
		vec_for_each(wait, &lane->waits)
			note_futex(graph, wait->waiter->cause.stack, wait->waiter->cause.object);
	}
	vec_for_each(sample, &lane->samples)
		note_futex(graph, sample->stack, sample->object);
}

static uint32_t count_hops(const struct wait_graph *graph, const struct wait *wait)
{
	uint32_t hops = 0;

	for (; hops < EDGE_HOPS_MAX && wait_last_part(graph, wait)->unfinished; hops++) {
		thread_index awaited = wait_awaited_thread(graph, wait);
		const struct lane *lane = awaited == NO_THREAD ? NULL : graph_lane(graph, awaited);

		if (!lane || !lane->waits.count)
			break;
		wait = &lane->waits.items[lane->waits.count - 1];
	}
	return hops;
}

static struct wait_edge edge_of(const struct wait_graph *graph, const struct wait *wait)
{
	const struct wait *last = wait_last_part(graph, wait);

	return (struct wait_edge){ .woken_ns = wait_woken_ns(last),
				   .wait = wait,
				   .awaited = last_part_awaits(graph, last),
				   .hops = last->unfinished ? count_hops(graph, wait) : 0,
				   .resumed = last != wait };
}

static const struct wait *all_waits(const struct wait_graph *graph)
{
	return (const struct wait *)graph->timeline->waits.items;
}

struct wait_edge graph_edge(const struct wait_graph *graph, size_t number)
{
	const uint32_t *places = graph->edges.items;

	/* Neighbours are in different lanes, and are asked for in either direction. */
	if (number >= EDGES_FETCHED_AHEAD && number + EDGES_FETCHED_AHEAD < graph->edges.count) {
		__builtin_prefetch(all_waits(graph) + places[number - EDGES_FETCHED_AHEAD]);
		__builtin_prefetch(all_waits(graph) + places[number + EDGES_FETCHED_AHEAD]);
	}
	return edge_of(graph, all_waits(graph) + places[number]);
}

static bool edge_precedes(const struct wait_edge *a, const struct wait_edge *b)
{
	if (a->woken_ns != b->woken_ns)
		return a->woken_ns < b->woken_ns;
	return (COMPARE(a->hops, b->hops) ?: COMPARE(a->wait->start_ns, b->wait->start_ns) ?:
		COMPARE(a->wait->thread, b->wait->thread)) < 0;
}

/* The lane's first edge from that wait on, if it has one. */
static bool seek_edge(const struct wait_graph *graph, const struct lane *lane, size_t from,
		      struct wait_edge *edge)
{
	for (size_t i = from; i < lane->waits.count; i++) {
		if (wait_awaited_thread(graph, &lane->waits.items[i]) != NO_THREAD) {
			__builtin_prefetch(&lane->waits.items[MIN(i + 2, lane->waits.count)]);
			*edge = edge_of(graph, &lane->waits.items[i]);
			return true;
		}
	}
	return false;
}

/* Each lane's edges are in order already. */
static void merge_edges(struct wait_graph *graph)
{
	VEC(struct wait_edge) heads = { 0 };
	struct wait_edge edge;

	vec_for_each(lane, &graph->timeline->lanes)
		if (seek_edge(graph, lane, 0, &edge))
			vec_push(&heads, edge);
	heap_build(&heads, edge_precedes);
	while (heads.count) {
		const struct wait *wait = heads.items->wait;
		const struct lane *lane = graph_lane(graph, wait->thread);

		graph->edges.items[graph->edges.count++] = wait - all_waits(graph);
		if (!seek_edge(graph, lane, wait + 1 - lane->waits.items, heads.items))
			*heads.items = heads.items[--heads.count];
		heap_sift_down(&heads, 0, edge_precedes);
	}
	vec_deinit(&heads);
}

void wait_graph_init(struct wait_graph *graph, const struct timeline *timeline)
{
	size_t threads = timeline->lanes.count;

	*graph = (struct wait_graph){
		.timeline = timeline,
		.recording = &timeline->recording,
		.traits = stack_traits_of_all(timeline->recording.catalog),
		.first_wait = xcalloc(threads + 1, sizeof(size_t)),
		.waits_on_path = xcalloc(threads + 1, sizeof(bool)),
		.last_found = xcalloc(threads + 1, sizeof(size_t)),
		.first_sample = xcalloc(threads + 1, sizeof(size_t)),
	};
	for (size_t i = 0; i < threads; i++) {
		const struct lane *lane = graph_lane(graph, i);

		graph->first_wait[i + 1] = graph->first_wait[i] + lane->waits.count;
		graph->first_sample[i + 1] = graph->first_sample[i] + lane->samples.count;
		note_futexes(graph, lane);
	}
	graph->last_part = xcalloc(graph->first_wait[threads] + 1, sizeof(*graph->last_part));
	/* What is not used of it is never touched. */
	graph->edges.items = xcalloc(graph->first_wait[threads], sizeof(*graph->edges.items));
	for (size_t i = 0; i < threads; i++)
		join_parts(graph, i);
	merge_edges(graph);
}

void wait_graph_deinit(struct wait_graph *graph)
{
	free(graph->traits);
	free(graph->first_wait);
	free(graph->first_sample);
	free(graph->last_part);
	free(graph->last_found);
	free(graph->waits_on_path);
	free(graph->edges.items);
	*graph = (struct wait_graph){ 0 };
}

static struct error *load(struct wait_graph *graph, struct timeline *timeline,
			  const struct input *input, enum timeline_scope scope)
{
	struct input everything = *input;

	*graph = (struct wait_graph){ 0 };
	everything.filter.no_idle = false;
	everything.filter.states = 0;
	TRY(timeline_load(timeline, &everything, scope));
	wait_graph_init(graph, timeline);
	return NULL;
}

struct error *wait_graph_load(struct wait_graph *graph, struct timeline *timeline,
			      const struct input *input)
{
	return load(graph, timeline, input, TIMELINE_ALL_THREADS);
}

struct error *wait_graph_load_events(struct wait_graph *graph, struct timeline *timeline,
				     const struct input *input)
{
	return load(graph, timeline, input, TIMELINE_ALL_EVENTS);
}

const struct wait *wait_first_part(const struct wait_graph *graph, const struct wait *wait)
{
	const struct wait *waits = graph_lane(graph, wait->thread)->waits.items;
	const struct wait *last = wait_last_part(graph, wait), *first = wait;

	for (size_t i = wait - waits; wait->blocked_ns && i-- > 0;) {
		if (wait_last_part(graph, &waits[i]) == last)
			first = &waits[i];
		else if (waits[i].blocked_ns)
			break;
	}
	return first;
}

bool cause_is_gil(const struct wait_graph *graph, const struct cause *cause)
{
	return cause->reason == REASON_FUTEX &&
	       (graph->traits[cause->stack].takes_gil ||
		catalog_object(graph->recording->catalog, cause->object)->runtime ==
			RUNTIME_PYTHON);
}

bool cause_names_its_lock(const struct wait_graph *graph, const struct cause *cause)
{
	if (cause->reason == REASON_FUTEX)
		return graph->traits[cause->stack].primitive != PRIMITIVE_RUNTIME_LOCK ||
		       catalog_object(graph->recording->catalog, cause->object)->kind ==
			       OBJECT_LOCK;
	return cause->reason == REASON_KERNEL_LOCK || cause->reason == REASON_FILE_LOCK ||
	       cause->reason == REASON_SEMAPHORE;
}

bool wait_is_for_lock(const struct wait_graph *graph, const struct wait *wait)
{
	return wait->waiter->lock_owner != NO_THREAD ||
	       cause_is_lock(graph, wait->waiter->cause.stack, wait->waiter->cause.reason);
}

size_t graph_wait_at(const struct wait_graph *graph, thread_index thread, uint64_t time_ns)
{
	const struct wait *waits = graph_lane(graph, thread)->waits.items;
	size_t count = graph_lane(graph, thread)->waits.count;
	size_t low = graph->last_found[thread], high = low;

	for (size_t step = 1; low && wait_over_ns(&waits[low - 1]) > time_ns; step *= 2) {
		high = low - 1;
		low -= MIN(low, step);
	}
	for (size_t step = 1; high < count && wait_over_ns(&waits[high]) <= time_ns; step *= 2) {
		low = high + 1;
		high = MIN(high + step, count);
	}

	LANE_LIST(const struct wait)
	near = { .items = count ? waits + low : NULL, .count = high - low };

	return graph->last_found[thread] =
		       low + FIRST_WHERE(wait, &near, wait_over_ns(wait) > time_ns);
}

size_t lane_sample_at(const struct lane *lane, uint64_t time_ns)
{
	return FIRST_WHERE(sample, &lane->samples, sample->time_ns >= time_ns);
}

static void widen(struct interval *found, struct interval range, uint64_t start_ns, uint64_t ns)
{
	if (!interval_overlap(range, start_ns, ns))
		return;
	found->from_ns = MIN(found->from_ns, MAX(start_ns, range.from_ns));
	found->to_ns = MAX(found->to_ns, MIN(start_ns + ns, range.to_ns));
}

struct interval lane_under_selected_names(const struct lane *lane, struct interval range)
{
	struct interval found = { .from_ns = range.to_ns, .to_ns = range.from_ns };

	vec_for_each(wait, &lane->waits)
		if (!wait->other_name)
			widen(&found, range, wait->start_ns, wait_length_ns(wait));
	lane_for_each_stretch(stretch, lane)
		if (!stretch->other_name)
			widen(&found, range, stretch->start_ns, totals_sum(&stretch->totals));
	return found.from_ns < found.to_ns ? found : range;
}

stack_id pause_stack(const struct wait_graph *graph, const struct pause *pause)
{
	if (pause->stack || pause->requester == NO_THREAD)
		return pause->stack;

	const struct lane *lane = graph_lane(graph, pause->requester);
	uint64_t end_ns = pause->start_ns + pause->duration_ns;
	size_t at = graph_wait_at(graph, pause->requester, end_ns);

	return at < lane->waits.count && lane->waits.items[at].start_ns <= end_ns
		       ? lane->waits.items[at].waiter->cause.stack
		       : 0;
}

#include "analysis/graph/wait_graph.h"

#include <sys/param.h>

#include "base/units.h"

/* Between two parts of a wait the thread does little: at most this, or a share of the first. */
#define RESUME_WORK_NS NS_PER_MS
enum {
	RESUME_WORK_DIVISOR = 4,
};

static bool was_interrupted(const struct wait_graph *graph, const struct wait *wait)
{
	enum reason reason = wait->cause.reason;

	if (wait->unfinished)
		return false;
	if (graph->traits[wait->waker.stack].kernel_activity & KERNEL_SIGNALS)
		return reason != REASON_SIGNAL;
	/* To a sleep, or a timer descriptor, the timer is the end and no timeout. */
	return wait->waker.kind == WAKER_TIMER && reason != REASON_SLEEP && reason != REASON_EVENT;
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
	return a->cause.reason == b->cause.reason && graph->traits[a->cause.stack].depth &&
	       graph_place(graph, a->cause.stack) == graph_place(graph, b->cause.stack) &&
	       same_object(graph, &a->cause, &b->cause);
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
		graph->over_ns[graph->first_wait[thread] + i] = wait_over_ns(wait);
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
			note_futex(graph, wait->cause.stack, wait->cause.object);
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

static int compare_edges(const void *left, const void *right)
{
	const struct wait_edge *a = left, *b = right;

	return COMPARE(a->woken_ns, b->woken_ns) ?: COMPARE(a->hops, b->hops) ?:
	       COMPARE(a->wait->start_ns, b->wait->start_ns) ?:
	       COMPARE(a->wait->thread, b->wait->thread);
}

/* Hops can be counted only once all lanes are joined, so 1 stands for any here. */
static void add_edges(struct wait_graph *graph, const struct lane *lane)
{
	vec_for_each(wait, &lane->waits) {
		const struct wait *last = wait_last_part(graph, wait);
		thread_index awaited = last_part_awaits(graph, last);

		if (awaited != NO_THREAD)
			graph->edges.items[graph->edges.count++] =
				(struct wait_edge){ wait_woken_ns(last), wait, awaited,
						    last->unfinished, last != wait };
	}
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
	graph->over_ns = xcalloc(graph->first_wait[threads] + 1, sizeof(*graph->over_ns));
	/* What is not used of it is never touched. */
	graph->edges.items = xcalloc(graph->first_wait[threads], sizeof(struct wait_edge));
	for (size_t i = 0; i < threads; i++) {
		join_parts(graph, i);
		add_edges(graph, graph_lane(graph, i));
	}
	vec_for_each(edge, &graph->edges)
		if (edge->hops)
			edge->hops = count_hops(graph, edge->wait);
	vec_sort(&graph->edges, compare_edges);
}

void wait_graph_deinit(struct wait_graph *graph)
{
	free(graph->traits);
	free(graph->first_wait);
	free(graph->first_sample);
	free(graph->last_part);
	free(graph->over_ns);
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

bool cause_is_lock(const struct wait_graph *graph, stack_id stack, enum reason reason)
{
	enum primitive primitive = graph->traits[stack].primitive;

	switch (reason) {
	case REASON_KERNEL_LOCK:
	case REASON_FILE_LOCK:
	case REASON_MUTEX:
		return true;
	case REASON_FUTEX:
		/* Runtimes build queues and events from futexes that they call locks. */
		return primitive == PRIMITIVE_MUTEX || primitive == PRIMITIVE_RUNTIME_LOCK;
	case REASON_SLEEP:
	case REASON_POLL:
	case REASON_EVENT:
	case REASON_SIGNAL:
	case REASON_SEMAPHORE:
		return primitive == PRIMITIVE_OWN_LOCK;
	default:
		return false;
	}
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
	return wait->lock_owner != NO_THREAD ||
	       cause_is_lock(graph, wait->cause.stack, wait->cause.reason);
}

size_t graph_wait_at(const struct wait_graph *graph, thread_index thread, uint64_t time_ns)
{
	const uint64_t *over_ns = graph->over_ns + graph->first_wait[thread];
	size_t count = graph_lane(graph, thread)->waits.count;
	size_t low = graph->last_found[thread], high = low;

	for (size_t step = 1; low && over_ns[low - 1] > time_ns; step *= 2) {
		high = low - 1;
		low -= MIN(low, step);
	}
	for (size_t step = 1; high < count && over_ns[high] <= time_ns; step *= 2) {
		low = high + 1;
		high = MIN(high + step, count);
	}

	LANE_LIST(const uint64_t) ends = { over_ns + low, high - low };

	return graph->last_found[thread] = low + FIRST_WHERE(end_ns, &ends, *end_ns > time_ns);
}

size_t lane_stretch_at(const struct lane *lane, uint64_t time_ns)
{
	return FIRST_WHERE(stretch, &lane->stretches,
			   stretch->start_ns + totals_sum(&stretch->totals) > time_ns);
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
	struct interval found = { range.to_ns, range.from_ns };

	vec_for_each(wait, &lane->waits)
		if (!wait->other_name)
			widen(&found, range, wait->start_ns, wait_length_ns(wait));
	vec_for_each(stretch, &lane->stretches)
		if (!stretch->other_name)
			widen(&found, range, stretch->start_ns, totals_sum(&stretch->totals));
	return found.from_ns < found.to_ns ? found : range;
}

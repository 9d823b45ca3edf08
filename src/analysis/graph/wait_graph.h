/* A timeline seen as threads that wait for each other. */
#pragma once

#include "analysis/scan/interval.h"
#include "analysis/scan/timeline.h"
#include "store/stack_traits.h"

enum {
	EDGE_HOPS_MAX = 64,
};

struct wait_edge {
	uint64_t woken_ns;
	const struct wait *wait;
	thread_index awaited;
	uint16_t hops; /* to the end of the chain, among waits that the range cuts at one instant */
	bool resumed;  /* the wait is not its own last part */
};

struct wait_graph {
	const struct timeline *timeline;
	const struct recording *recording;
	struct stack_traits *traits; /* by stack_id */
	/* By thread: where its waits and samples begin in arrays that hold those of all threads.
	 * One more entry gives their sizes. */
	size_t *first_wait, *first_sample;
	/* For each wait: the index in its lane of the last part of the wait that it is a part of.
	 * That is its own, unless a timeout or a signal split the wait. */
	uint32_t *last_part;
	/* By thread: where graph_wait_at() begins its search, since questions come in runs. */
	size_t *last_found;
	bool *waits_on_path; /* by thread: critical_path_find() has left it through a link */
	/* The waits that were for a recorded thread, by the wake-up of their last part. So a wait
	 * comes after those that it was itself held up by. As places in timeline.waits. */
	LANE_LIST(uint32_t) edges;
};

/* The timeline must outlive the graph. Load it with TIMELINE_ALL_THREADS and without no_idle. */
void wait_graph_init(struct wait_graph *graph, const struct timeline *timeline);
void wait_graph_deinit(struct wait_graph *graph);
/* Loads a zeroed *timeline in that way, and then the graph. Deinit both after a failure too. */
MUST_CHECK struct error *wait_graph_load(struct wait_graph *graph, struct timeline *timeline,
					 const struct input *input);
/* In less memory: enough for the idle rule, but not for critical paths or a summary. */
MUST_CHECK struct error *wait_graph_load_events(struct wait_graph *graph, struct timeline *timeline,
						const struct input *input);

static inline const struct lane *graph_lane(const struct wait_graph *graph, thread_index thread)
{
	return &graph->timeline->lanes.items[thread];
}

static inline size_t graph_thread_count(const struct wait_graph *graph)
{
	return graph->timeline->lanes.count;
}

/* Where in the program a stack is: its names without the kernel's, unless it has no others. */
static inline stack_id graph_place(const struct wait_graph *graph, stack_id stack)
{
	return graph->traits[stack].user_part_by_name ?: graph->traits[stack].by_name;
}

/* These take waits and samples that lie in the timeline, not copies. */

static inline size_t wait_number(const struct wait_graph *graph, const struct wait *wait)
{
	return graph->first_wait[wait->thread] +
	       (wait - graph_lane(graph, wait->thread)->waits.items);
}

static inline size_t sample_number(const struct wait_graph *graph, const struct sample *sample)
{
	return graph->first_sample[sample->thread] +
	       (sample - graph_lane(graph, sample->thread)->samples.items);
}

static inline const struct wait *wait_last_part(const struct wait_graph *graph,
						const struct wait *wait)
{
	return &graph_lane(graph, wait->thread)
			->waits.items[graph->last_part[wait_number(graph, wait)]];
}

const struct wait *wait_first_part(const struct wait_graph *graph, const struct wait *wait);

static inline uint64_t wait_woken_ns(const struct wait *wait)
{
	return wait->start_ns + wait->blocked_ns;
}

static inline uint64_t wait_length_ns(const struct wait *wait)
{
	return wait->blocked_ns + wait->runnable_ns;
}

static inline uint64_t wait_over_ns(const struct wait *wait)
{
	return wait->start_ns + wait_length_ns(wait);
}

/* From the start of the first part to the end of the last. */
static inline struct interval wait_whole(const struct wait_graph *graph, const struct wait *wait)
{
	return (struct interval){ wait_first_part(graph, wait)->start_ns,
				  wait_over_ns(wait_last_part(graph, wait)) };
}

/* The part of a call that the recording covers. */
static inline struct interval span_inside(const struct recording *recording,
					  const struct span *span)
{
	return (struct interval){ MAX(span->start_ns, recording->start_ns),
				  MIN(span->start_ns + totals_sum(&span->spent),
				      recording->end_ns) };
}

static inline thread_index last_part_awaits(const struct wait_graph *graph, const struct wait *last)
{
	thread_index awaited = NO_THREAD;

	if (!last->blocked_ns)
		return NO_THREAD;

	bool by_thread = last->waker->kind == WAKER_THREAD && last->waker->task.thread;
	bool signalled = graph->traits[last->waker->stack].kernel_activity & KERNEL_SIGNALS;

	/* Whoever kills a thread that waits for a mutex is not what it waited for. */
	if (last->waiter->lock_owner != NO_THREAD && (!by_thread || signalled))
		awaited = last->waiter->lock_owner;
	else if (by_thread)
		awaited = last->waker->task.thread - 1;
	return awaited < graph_thread_count(graph) && awaited != last->thread ? awaited : NO_THREAD;
}

/* The recorded thread that the wait was for: the waker of its last part, or else the owner of the
 * mutex that it never got. NO_THREAD if there is none. */
static inline thread_index wait_awaited_thread(const struct wait_graph *graph,
					       const struct wait *wait)
{
	return last_part_awaits(graph, wait_last_part(graph, wait));
}

struct wait_edge graph_edge(const struct wait_graph *graph, size_t number);

/* Declares `item` as a pointer to each edge in turn, which lasts until the next. */
#define graph_for_each_edge(item, graph)                                                           \
	for (size_t number_ = 0, once_ = 1; once_; once_ = 0)                                      \
		for (struct wait_edge edge_, *item = &edge_;                                       \
		     number_ < (graph)->edges.count && (edge_ = graph_edge(graph, number_), true); \
		     number_++)

/* The thread that answered it, or read the answer; until then, the one that began on it. */
static inline thread_index request_thread(const struct request_event *request)
{
	return request->last_thread != NO_THREAD ? request->last_thread : request->first_thread;
}

static inline enum reason cause_purpose(const struct wait_graph *graph, const struct cause *cause)
{
	return traits_purpose(&graph->traits[cause->stack], cause->reason);
}

static inline bool cause_is_lock(const struct wait_graph *graph, stack_id stack, enum reason reason)
{
	return traits_say_lock(&graph->traits[stack], reason);
}

bool cause_is_gil(const struct wait_graph *graph, const struct cause *cause);
/* Whether its object is the lock, rather than what a lock of the program's own sleeps on. */
bool cause_names_its_lock(const struct wait_graph *graph, const struct cause *cause);
bool wait_is_for_lock(const struct wait_graph *graph, const struct wait *wait);

/* Where its requester asked for it, or 0. The recorder may note a pause before that wait ends. */
stack_id pause_stack(const struct wait_graph *graph, const struct pause *pause);

/* The index of the first that ends after time_ns; for samples, that is taken at or after it. */
size_t graph_wait_at(const struct wait_graph *graph, thread_index thread, uint64_t time_ns);
size_t lane_sample_at(const struct lane *lane, uint64_t time_ns);

/* From the first to the last moment of the range at which the thread had a selected name. */
struct interval lane_under_selected_names(const struct lane *lane, struct interval range);

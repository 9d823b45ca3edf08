#include "analysis/scan/timeline.h"

enum {
	SAMPLES_PER_COUNTER_BLOCK = 4096
};

_Static_assert(REASON_COUNT <= 32, "lane.reasons has a bit for each");
_Static_assert(sizeof(struct waiter) % 8 == 0 && sizeof(struct waker) % 8 == 0 &&
		       sizeof(struct wait_cpu) % 8 == 0,
	       "a value_pool reads whole words");
_Static_assert(sizeof(struct waker) - offsetof(struct waker, kind) <= sizeof(uint32_t),
	       "only padding follows the kind");

struct loader {
	struct timeline *timeline;
	size_t samples_with_counters;
};

static void add_lanes(struct timeline *timeline, size_t count)
{
	while (timeline->lanes.count < count)
		vec_push(&timeline->lanes, (struct lane){ .thread = timeline->lanes.count });
}

static const struct waker *keep_waker(struct timeline *timeline, const struct waker *waker)
{
	struct waker padded;

	memset(&padded, 0, sizeof(padded));
	memcpy(&padded, waker, offsetof(struct waker, kind) + sizeof(waker->kind));
	return value_pool_keep(&timeline->wakers, &padded);
}

static void keep_wait(void *context, const struct wait_event *wait)
{
	struct timeline *timeline = ((struct loader *)context)->timeline;
	const struct waiter waiter = { .cause = wait->cause,
				       .comm = wait->comm,
				       .label = wait->label,
				       .lock_owner = wait->lock_owner };
	const struct wait_cpu cpu = { .number = wait->cpu, .holder = wait->cpu_holder };
	size_t cpu_entry = value_pool_number(&timeline->wait_cpus, &cpu, sizeof(cpu));

	if (cpu_entry >> WAIT_CPU_BITS)
		out_of_memory();
	add_lanes(timeline, (size_t)wait->thread + 1);
	timeline->lanes.items[wait->thread].reasons |= 1U << wait->cause.reason;
	*(struct wait *)list_arena_add(&timeline->waits, wait->thread) = (struct wait){
		.start_ns = wait->start_ns,
		.blocked_ns = wait->blocked_ns,
		.runnable_ns = wait->runnable_ns,
		.waiter = value_pool_keep(&timeline->waiters, &waiter),
		.waker = keep_waker(timeline, &wait->waker),
		.thread = wait->thread,
		.cpu_entry = cpu_entry,
		.other_name = wait->other_name,
		.began_before = wait->began_before,
		.unfinished = wait->unfinished,
	};
}

static void keep_stretch(void *context, const struct stretch *stretch)
{
	stretch_blocks_add(&((struct loader *)context)->timeline->stretch_blocks, stretch);
}

/* In blocks, since samples point at them and a vector would move. */
static const uint64_t *keep_counters(struct loader *loader, const uint64_t *counters)
{
	struct timeline *timeline = loader->timeline;
	size_t place = loader->samples_with_counters++ % SAMPLES_PER_COUNTER_BLOCK;
	size_t size = COUNTERS_MAX * sizeof(*counters);

	if (!place)
		vec_push(&timeline->counter_blocks, xcalloc(SAMPLES_PER_COUNTER_BLOCK, size));

	uint64_t *block = timeline->counter_blocks.items[timeline->counter_blocks.count - 1];

	return memcpy(block + place * COUNTERS_MAX, counters, size);
}

static void keep_sample(void *context, const struct sample *sample)
{
	struct loader *loader = context;
	struct sample *kept = list_arena_add(&loader->timeline->samples, sample->thread);

	*kept = *sample;
	if (sample->counters)
		kept->counters = keep_counters(loader, sample->counters);
}

static void keep_span(void *context, const struct span *span)
{
	struct loader *loader = context;

	*(struct span *)list_arena_add(&loader->timeline->spans, span->thread) = *span;
}

static void keep_request(void *context, const struct request_event *request)
{
	vec_push(&((struct loader *)context)->timeline->requests, *request);
}

static void keep_task_sample(void *context, const struct task_sample *sample)
{
	vec_push(&((struct loader *)context)->timeline->task_samples, *sample);
}

static int compare_requests(const void *left, const void *right)
{
	const struct request_event *a = left, *b = right;

	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->socket, b->socket);
}

static int compare_samples(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns)
		       ?: COMPARE(a->state, b->state)
		       ?: COMPARE(a->stack, b->stack);
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->depth, b->depth);
}

static void fill_lanes(struct timeline *timeline)
{
	list_arena_arrange(&timeline->waits);
	list_arena_arrange(&timeline->stretch_blocks);
	list_arena_arrange(&timeline->samples);
	list_arena_arrange(&timeline->spans);
	add_lanes(timeline, timeline->recording.threads.count);
	for (thread_index i = 0; i < timeline->lanes.count; i++) {
		struct lane *lane = &timeline->lanes.items[i];

		lane->waits.items = list_arena_list(&timeline->waits, i, &lane->waits.count);
		lane->stretch_blocks.items =
			list_arena_list(&timeline->stretch_blocks, i, &lane->stretch_blocks.count);
		lane->samples.items = list_arena_list(&timeline->samples, i, &lane->samples.count);
		lane->spans.items = list_arena_list(&timeline->spans, i, &lane->spans.count);
		vec_sort(&lane->samples, compare_samples);
		vec_sort(&lane->spans, compare_spans);
	}
}

static void drop_requests_without_turns(struct timeline *timeline)
{
	struct map without_turns = { 0 };
	size_t kept = 0;

	vec_for_each(totals, &timeline->recording.endpoints)
		if (!endpoint_has_turns(totals))
			map_put(&without_turns, key_of_two(totals->endpoint, totals->role), 1);
	vec_for_each(request, &timeline->requests)
		if (!map_get(&without_turns, key_of_two(request->endpoint, request->role)))
			timeline->requests.items[kept++] = *request;
	timeline->requests.count = kept;
	map_deinit(&without_turns);
}

static void place_requests(struct timeline *timeline)
{
	const struct thread *threads = timeline->recording.threads.items;
	struct map main_threads = { 0 }; /* by pid, plus 1 */

	drop_requests_without_turns(timeline);
	vec_sort(&timeline->requests, compare_requests);
	for (thread_index i = 0; i < timeline->lanes.count && timeline->requests.count; i++)
		if (threads[i].pid == threads[i].tid)
			map_put(&main_threads, threads[i].pid, i + 1);
	timeline->lane_requests.item_bytes = sizeof(const struct request_event *);
	vec_for_each(request, &timeline->requests) {
		thread_index thread = request->last_thread != NO_THREAD ? request->last_thread
									: request->first_thread;

		if (thread == NO_THREAD)
			thread = map_get(&main_threads, request->pid) - 1;
		if (thread != NO_THREAD && threads[thread].selected)
			*(const struct request_event **)list_arena_add(&timeline->lane_requests,
								       thread) = request;
	}
	map_deinit(&main_threads);
	list_arena_arrange(&timeline->lane_requests);
	for (thread_index i = 0; i < timeline->lanes.count; i++) {
		struct lane *lane = &timeline->lanes.items[i];

		lane->requests.items =
			list_arena_list(&timeline->lane_requests, i, &lane->requests.count);
	}
}

struct error *timeline_load(struct timeline *timeline, const struct input *input,
			    enum timeline_scope scope)
{
	struct loader loader = { .timeline = timeline };
	bool events_only = scope == TIMELINE_SELECTED_EVENTS || scope == TIMELINE_ALL_EVENTS;
	const struct scan_visitor visitor = {
		.context = &loader,
		.unfiltered = scope != TIMELINE_SELECTED && scope != TIMELINE_SELECTED_EVENTS,
		.histograms = !events_only,
		.task_waits = !events_only,
		.wait = keep_wait,
		.stretch = events_only ? NULL : keep_stretch,
		.sample = keep_sample,
		.span = keep_span,
		.request = keep_request,
		.task_sample = scope == TIMELINE_ALL_WITH_TASKS ? keep_task_sample : NULL,
	};

	timeline->waits.item_bytes = sizeof(struct wait);
	timeline->stretch_blocks.item_bytes = sizeof(struct stretch_block);
	timeline->samples.item_bytes = sizeof(struct sample);
	timeline->spans.item_bytes = sizeof(struct span);
	TRY(scan(input, &visitor, &timeline->recording));
	fill_lanes(timeline);
	place_requests(timeline);
	return NULL;
}

void timeline_deinit(struct timeline *timeline)
{
	list_arena_deinit(&timeline->waits);
	list_arena_deinit(&timeline->stretch_blocks);
	list_arena_deinit(&timeline->samples);
	list_arena_deinit(&timeline->spans);
	value_pool_deinit(&timeline->waiters);
	value_pool_deinit(&timeline->wakers);
	value_pool_deinit(&timeline->wait_cpus);
	vec_deinit(&timeline->lanes);
	vec_deinit(&timeline->requests);
	vec_deinit(&timeline->task_samples);
	list_arena_deinit(&timeline->lane_requests);
	vec_for_each(block, &timeline->counter_blocks)
		free(*block);
	vec_deinit(&timeline->counter_blocks);
	recording_deinit(&timeline->recording);
}

#include "analysis/scan/event_merge.h"

#include "base/heap.h"

void event_merge_deinit(struct event_merge *merge)
{
	vec_deinit(&merge->heads);
}

/* Each of these four describes the first event from `at` on, if the lane has one. */

static bool seek_request(const struct lane *lane, size_t at, struct timeline_event *next)
{
	if (at >= lane->requests.count)
		return false;
	next->kind = TIMELINE_EVENT_REQUEST;
	next->request = &lane->requests.items[at];
	next->time_ns = (*next->request)->start_ns;
	return true;
}

static bool seek_span(const struct lane *lane, size_t at, struct timeline_event *next)
{
	if (at >= lane->spans.count)
		return false;
	next->kind = TIMELINE_EVENT_SPAN;
	next->span = &lane->spans.items[at];
	next->time_ns = next->span->start_ns;
	return true;
}

static bool seek_wait(const struct lane *lane, size_t at, struct timeline_event *next)
{
	if (at >= lane->waits.count)
		return false;
	next->wait = &lane->waits.items[at];
	next->kind = next->wait->blocked_ns ? TIMELINE_EVENT_BLOCKED : TIMELINE_EVENT_RUNNABLE;
	next->time_ns = next->wait->start_ns;
	return true;
}

static bool seek_sample(const struct event_merge *merge, const struct lane *lane, size_t at,
			struct timeline_event *next)
{
	for (; at < lane->samples.count; at++) {
		const struct sample *sample = &lane->samples.items[at];

		if (!sample->made_up && (sample->state == STATE_ON_CPU || merge->short_waits)) {
			next->kind = TIMELINE_EVENT_SAMPLE;
			next->sample = sample;
			next->time_ns = sample->time_ns;
			return true;
		}
	}
	return false;
}

static bool step(const struct event_merge *merge, struct timeline_event *next)
{
	const struct lane *lane = &merge->timeline->lanes.items[next->thread];

	if (next->kind == TIMELINE_EVENT_REQUEST)
		return seek_request(lane, next->request - lane->requests.items + 1, next);
	if (next->kind == TIMELINE_EVENT_SPAN)
		return seek_span(lane, next->span - lane->spans.items + 1, next);
	if (next->kind == TIMELINE_EVENT_SAMPLE)
		return seek_sample(merge, lane, next->sample - lane->samples.items + 1, next);
	if (next->kind == TIMELINE_EVENT_RUNNABLE || !next->wait->runnable_ns)
		return seek_wait(lane, next->wait - lane->waits.items + 1, next);
	next->kind = TIMELINE_EVENT_RUNNABLE;
	next->time_ns += next->wait->blocked_ns;
	return true;
}

static bool precedes(const struct timeline_event *a, const struct timeline_event *b)
{
	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns;
	return a->thread != b->thread ? a->thread < b->thread : a->kind < b->kind;
}

static void start(struct event_merge *merge)
{
	for (thread_index thread = 0; thread < merge->timeline->lanes.count; thread++) {
		const struct lane *lane = &merge->timeline->lanes.items[thread];
		struct timeline_event first = { .thread = thread };

		if (merge->requests && seek_request(lane, 0, &first))
			vec_push(&merge->heads, first);
		if (merge->spans && seek_span(lane, 0, &first))
			vec_push(&merge->heads, first);
		if (seek_wait(lane, 0, &first))
			vec_push(&merge->heads, first);
		if (seek_sample(merge, lane, 0, &first))
			vec_push(&merge->heads, first);
	}
	heap_build(&merge->heads, precedes);
	merge->started = true;
}

bool event_merge_next(struct event_merge *merge, struct timeline_event *event)
{
	if (!merge->started)
		start(merge);
	if (!merge->heads.count)
		return false;

	struct timeline_event *first = merge->heads.items;

	*event = *first;
	if (!step(merge, first))
		*first = merge->heads.items[--merge->heads.count];
	heap_sift_down(&merge->heads, 0, precedes);
	return true;
}

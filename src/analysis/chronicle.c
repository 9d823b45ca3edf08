#include "analysis/chronicle.h"

#include "base/heap.h"

void chronicle_deinit(struct chronicle *chronicle)
{
	vec_deinit(&chronicle->heap);
}

/* Each of these three describes the first event from `at` on, if the lane has one. */

static bool seek_span(const struct lane *lane, size_t at, struct happening *next)
{
	if (at >= lane->spans.count)
		return false;
	next->kind = HAPPENING_SPAN;
	next->span = &lane->spans.items[at];
	next->time_ns = next->span->start_ns;
	return true;
}

static bool seek_wait(const struct lane *lane, size_t at, struct happening *next)
{
	if (at >= lane->waits.count)
		return false;
	next->wait = &lane->waits.items[at];
	next->kind = next->wait->blocked_ns ? HAPPENING_BLOCKED : HAPPENING_RUNNABLE;
	next->time_ns = next->wait->start_ns;
	/* Too many lanes take turns for the processor to see that each is read in order. */
	if (at + 2 < lane->waits.count) {
		__builtin_prefetch(&next->wait[1].cause);
		__builtin_prefetch(&next->wait[2]);
	}
	return true;
}

static bool seek_sample(const struct chronicle *chronicle, const struct lane *lane, size_t at,
			struct happening *next)
{
	for (; at < lane->samples.count; at++) {
		const struct sample *sample = &lane->samples.items[at];

		if (!sample->made_up && (sample->state == STATE_ON_CPU || chronicle->short_waits)) {
			next->kind = HAPPENING_SAMPLE;
			next->sample = sample;
			next->time_ns = sample->time_ns;
			return true;
		}
	}
	return false;
}

static bool step(const struct chronicle *chronicle, struct happening *next)
{
	const struct lane *lane = &chronicle->timeline->lanes.items[next->thread];

	if (next->kind == HAPPENING_SPAN)
		return seek_span(lane, next->span - lane->spans.items + 1, next);
	if (next->kind == HAPPENING_SAMPLE)
		return seek_sample(chronicle, lane, next->sample - lane->samples.items + 1, next);
	if (next->kind == HAPPENING_RUNNABLE || !next->wait->runnable_ns)
		return seek_wait(lane, next->wait - lane->waits.items + 1, next);
	next->kind = HAPPENING_RUNNABLE;
	next->time_ns += next->wait->blocked_ns;
	return true;
}

static bool precedes(const struct happening *a, const struct happening *b)
{
	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns;
	return a->thread != b->thread ? a->thread < b->thread : a->kind < b->kind;
}

static void start(struct chronicle *chronicle)
{
	for (thread_index thread = 0; thread < chronicle->timeline->lanes.count; thread++) {
		const struct lane *lane = &chronicle->timeline->lanes.items[thread];
		struct happening first = { .thread = thread };

		if (chronicle->spans && seek_span(lane, 0, &first))
			vec_push(&chronicle->heap, first);
		if (seek_wait(lane, 0, &first))
			vec_push(&chronicle->heap, first);
		if (seek_sample(chronicle, lane, 0, &first))
			vec_push(&chronicle->heap, first);
	}
	heap_build(&chronicle->heap, precedes);
	chronicle->started = true;
}

bool chronicle_next(struct chronicle *chronicle, struct happening *happening)
{
	if (!chronicle->started)
		start(chronicle);
	if (!chronicle->heap.count)
		return false;

	struct happening *top = chronicle->heap.items;

	*happening = *top;
	if (!step(chronicle, top))
		*top = top[--chronicle->heap.count];
	heap_sift_down(&chronicle->heap, 0, precedes);
	return true;
}

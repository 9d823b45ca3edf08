#include "analysis/scan/event_merge.h"

#include <sys/param.h>

#define FINISHED (~(event_merge_rank)0)

void event_merge_deinit(struct event_merge *event_merge)
{
	vec_deinit(&event_merge->heads);
	free(TAKE(event_merge->ranks));
}

/* Each of these three describes the first event from `at` on, if the lane has one. */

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
	/* Too many lanes take turns for the processor to see that each is read in order. */
	if (at + 2 < lane->waits.count) {
		__builtin_prefetch(&next->wait[1].cause);
		__builtin_prefetch(&next->wait[2]);
	}
	return true;
}

static bool seek_sample(const struct event_merge *event_merge, const struct lane *lane, size_t at,
			struct timeline_event *next)
{
	for (; at < lane->samples.count; at++) {
		const struct sample *sample = &lane->samples.items[at];

		if (!sample->made_up &&
		    (sample->state == STATE_ON_CPU || event_merge->short_waits)) {
			next->kind = TIMELINE_EVENT_SAMPLE;
			next->sample = sample;
			next->time_ns = sample->time_ns;
			return true;
		}
	}
	return false;
}

static bool step(const struct event_merge *event_merge, struct timeline_event *next)
{
	const struct lane *lane = &event_merge->timeline->lanes.items[next->thread];

	if (next->kind == TIMELINE_EVENT_SPAN)
		return seek_span(lane, next->span - lane->spans.items + 1, next);
	if (next->kind == TIMELINE_EVENT_SAMPLE)
		return seek_sample(event_merge, lane, next->sample - lane->samples.items + 1, next);
	if (next->kind == TIMELINE_EVENT_RUNNABLE || !next->wait->runnable_ns)
		return seek_wait(lane, next->wait - lane->waits.items + 1, next);
	next->kind = TIMELINE_EVENT_RUNNABLE;
	next->time_ns += next->wait->blocked_ns;
	return true;
}

static event_merge_rank rank_of(const struct event_merge *event_merge, size_t head)
{
	return (event_merge_rank)event_merge->heads.items[head].time_ns << 64 | head;
}

/* Match n is between the winners of 2n and 2n + 1, and the heads follow the last match. */
static event_merge_rank play(struct event_merge *event_merge, size_t match)
{
	if (match >= event_merge->heads.count)
		return rank_of(event_merge, match - event_merge->heads.count);

	event_merge_rank left = play(event_merge, 2 * match),
			 right = play(event_merge, 2 * match + 1);

	event_merge->ranks[match] = MAX(left, right);
	return MIN(left, right);
}

/* The last winner has a new rank. */
static void play_again(struct event_merge *event_merge, size_t head, event_merge_rank rank)
{
	event_merge_rank *ranks = event_merge->ranks;

	for (size_t match = (event_merge->heads.count + head) / 2; match; match /= 2) {
		event_merge_rank rival = ranks[match], winner = MIN(rank, rival);

		ranks[match] = rank ^ rival ^ winner;
		rank = winner;
	}
	ranks[0] = rank;
}

static void start(struct event_merge *event_merge)
{
	for (thread_index thread = 0; thread < event_merge->timeline->lanes.count; thread++) {
		const struct lane *lane = &event_merge->timeline->lanes.items[thread];
		struct timeline_event first = { .thread = thread };

		if (event_merge->spans && seek_span(lane, 0, &first))
			vec_push(&event_merge->heads, first);
		if (seek_wait(lane, 0, &first))
			vec_push(&event_merge->heads, first);
		if (seek_sample(event_merge, lane, 0, &first))
			vec_push(&event_merge->heads, first);
	}
	event_merge->ranks = xcalloc(event_merge->heads.count + 1, sizeof(*event_merge->ranks));
	event_merge->ranks[0] = event_merge->heads.count ? play(event_merge, 1) : FINISHED;
}

bool event_merge_next(struct event_merge *event_merge, struct timeline_event *timeline_event)
{
	if (!event_merge->ranks)
		start(event_merge);
	if (event_merge->ranks[0] == FINISHED)
		return false;

	size_t head = (uint64_t)event_merge->ranks[0];
	struct timeline_event *next = &event_merge->heads.items[head];

	*timeline_event = *next;
	play_again(event_merge, head,
		   step(event_merge, next) ? rank_of(event_merge, head) : FINISHED);
	return true;
}

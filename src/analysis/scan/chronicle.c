#include "analysis/scan/chronicle.h"

#include <sys/param.h>

#define FINISHED (~(chronicle_rank)0)

void chronicle_deinit(struct chronicle *chronicle)
{
	vec_deinit(&chronicle->heads);
	free(TAKE(chronicle->ranks));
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

static chronicle_rank rank_of(const struct chronicle *chronicle, size_t head)
{
	return (chronicle_rank)chronicle->heads.items[head].time_ns << 64 | head;
}

/* Match n is between the winners of 2n and 2n + 1, and the heads follow the last match. */
static chronicle_rank play(struct chronicle *chronicle, size_t match)
{
	if (match >= chronicle->heads.count)
		return rank_of(chronicle, match - chronicle->heads.count);

	chronicle_rank left = play(chronicle, 2 * match), right = play(chronicle, 2 * match + 1);

	chronicle->ranks[match] = MAX(left, right);
	return MIN(left, right);
}

/* The last winner has a new rank. */
static void play_again(struct chronicle *chronicle, size_t head, chronicle_rank rank)
{
	chronicle_rank *ranks = chronicle->ranks;

	for (size_t match = (chronicle->heads.count + head) / 2; match; match /= 2) {
		chronicle_rank rival = ranks[match], winner = MIN(rank, rival);

		ranks[match] = rank ^ rival ^ winner;
		rank = winner;
	}
	ranks[0] = rank;
}

static void start(struct chronicle *chronicle)
{
	for (thread_index thread = 0; thread < chronicle->timeline->lanes.count; thread++) {
		const struct lane *lane = &chronicle->timeline->lanes.items[thread];
		struct happening first = { .thread = thread };

		if (chronicle->spans && seek_span(lane, 0, &first))
			vec_push(&chronicle->heads, first);
		if (seek_wait(lane, 0, &first))
			vec_push(&chronicle->heads, first);
		if (seek_sample(chronicle, lane, 0, &first))
			vec_push(&chronicle->heads, first);
	}
	chronicle->ranks = xcalloc(chronicle->heads.count + 1, sizeof(*chronicle->ranks));
	chronicle->ranks[0] = chronicle->heads.count ? play(chronicle, 1) : FINISHED;
}

bool chronicle_next(struct chronicle *chronicle, struct happening *happening)
{
	if (!chronicle->ranks)
		start(chronicle);
	if (chronicle->ranks[0] == FINISHED)
		return false;

	size_t head = (uint64_t)chronicle->ranks[0];
	struct happening *next = &chronicle->heads.items[head];

	*happening = *next;
	play_again(chronicle, head, step(chronicle, next) ? rank_of(chronicle, head) : FINISHED);
	return true;
}

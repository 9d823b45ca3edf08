/* What --no-idle leaves out of a scan. The idle rule fills it in an earlier pass. */
#pragma once

#include "analysis/scan/events.h"
#include "base/map.h"

/* A zeroed one is empty. */
struct idle_set {
	size_t thread_count;
	size_t *first_wait; /* by thread, and one more: where its waits begin in the next two */
	uint64_t *starts_ns;
	bool *idle;
	struct map short_waits; /* by key_of_two() of thread and stack: a bit for each idle state */
};

static inline void idle_set_deinit(struct idle_set *set)
{
	free(set->first_wait);
	free(set->starts_ns);
	free(set->idle);
	map_deinit(&set->short_waits);
}

/* Ask before the state filter changes the wait. An idle wait is idle with its runnable part. */
static inline bool idle_set_has_wait(const struct idle_set *set, const struct wait_event *wait)
{
	if (wait->thread >= set->thread_count)
		return false;

	const size_t *first = &set->first_wait[wait->thread];
	const VEC(const uint64_t)
		starts = { .items = set->starts_ns + first[0], .count = first[1] - first[0] };
	size_t at = FIRST_WHERE(start_ns, &starts, *start_ns >= wait->start_ns);

	return at < starts.count && starts.items[at] == wait->start_ns && set->idle[first[0] + at];
}

/* Never true of on-CPU time. */
static inline bool idle_set_has_sample(const struct idle_set *set, const struct sample *sample)
{
	return sample->state != STATE_ON_CPU &&
	       map_get(&set->short_waits, key_of_two(sample->thread, sample->stack)) &
		       1U << sample->state;
}

#include "record/decode/pause_tracker.h"

#include "base/units.h"

/* The requester's wait may have been too short for a record. */
#define PATIENCE_NS NS_PER_S

static void put(struct feed *feed, const struct held_pause *held, stack_id stack)
{
	const struct runtime_pause *pause = &held->pause;
	struct record record = { .type = RECORD_PAUSE };

	record.pause = (struct record_pause){ .start_ns = pause->start_ns,
					      .duration_ns = pause->end_ns - pause->start_ns,
					      .pid = held->pid,
					      .thread = pause->thread,
					      .requester = pause->requester,
					      .stack = stack,
					      .operation = feed_string(feed, pause->operation),
					      .cause = feed_string(feed, pause->cause),
					      .runtime = held->runtime,
					      .collects_garbage = pause->collects_garbage };
	feed_put(feed, &record);
}

void pause_tracker_add(held_pause_vec *held, struct feed *feed, const struct held_pause *found)
{
	if (found->pause.requester_waits)
		vec_push(held, *found);
	else
		put(feed, found, 0);
}

void pause_tracker_wait(held_pause_vec *held, struct feed *feed, thread_id thread,
			uint64_t start_ns, uint64_t end_ns, stack_id stack)
{
	size_t kept = 0;

	vec_for_each(item, held) {
		uint64_t over_ns = item->pause.end_ns;

		if (item->pause.requester == thread && end_ns >= over_ns)
			put(feed, item, start_ns <= over_ns ? stack : 0);
		else if (end_ns > over_ns + PATIENCE_NS)
			put(feed, item, 0);
		else
			held->items[kept++] = *item;
	}
	held->count = kept;
}

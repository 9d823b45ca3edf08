#include "store/rules.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/vec.h"
#include "store/format.h"

static const char out_of_range[] = "a time is out of range";
static const char not_live[] = "a thread has not begun, or has ended";

void rules_deinit(struct rules *rules)
{
	map_for_each(entry, &rules->anchors)
		free(entry->pointer);
	map_deinit(&rules->anchors);
}

const struct anchor *rules_anchor(const struct rules *rules, thread_id thread)
{
	return map_get_pointer(&rules->anchors, thread);
}

static bool within_limit(uint64_t start_ns, uint64_t a_ns, uint64_t b_ns, uint64_t c_ns)
{
	return (start_ns | a_ns | b_ns | c_ns) <= TIME_LIMIT_NS &&
	       start_ns + a_ns + b_ns + c_ns <= TIME_LIMIT_NS;
}

static bool totals_within_limit(uint64_t start_ns, const struct totals *totals)
{
	return within_limit(start_ns, totals->ns[STATE_ON_CPU], totals->ns[STATE_RUNNABLE],
			    totals->ns[STATE_BLOCKED]);
}

static inline const char *advance(struct anchor *anchor, uint64_t time_ns,
				  const struct totals *totals)
{
	if (!anchor)
		return not_live;
	if (!totals_within_limit(0, totals))
		return out_of_range;
	if (time_ns < anchor->time_ns)
		return "a thread goes back in time";
	for (int state = 0; state < STATE_COUNT; state++) {
		if (totals->ns[state] < anchor->totals.ns[state])
			return "one of a thread's totals falls";
	}
	if (totals_sum(totals) - totals_sum(&anchor->totals) != time_ns - anchor->time_ns)
		return "a thread's totals do not add up to the time that passed";
	*anchor = (struct anchor){ time_ns, *totals };
	return NULL;
}

static const char *admit_thread(struct rules *rules, const struct record_thread *thread)
{
	bool live = rules_anchor(rules, thread->thread);

	if (thread->change != THREAD_FOUND && thread->change != THREAD_FORKED)
		return live ? NULL : not_live;
	if (live || !thread->thread)
		return "a thread's number is 0 or is in use";
	if (!totals_within_limit(0, &thread->totals))
		return out_of_range;
	if (rules->anchors.count == LIVE_THREADS_LIMIT)
		return "more threads are alive than the limit of 1,048,576";

	struct anchor *anchor = xcalloc(1, sizeof(*anchor));

	*anchor = (struct anchor){ thread->time_ns, thread->totals };
	map_put_pointer(&rules->anchors, thread->thread, anchor);
	return NULL;
}

static const char *admit_thread_end(struct rules *rules, const struct record_thread_end *end)
{
	struct anchor *anchor = map_get_pointer(&rules->anchors, end->thread);
	const char *problem = advance(anchor, end->time_ns, &end->totals);

	if (!problem) {
		free(anchor);
		map_remove(&rules->anchors, end->thread);
	}
	return problem;
}

/* Waits are too many to go through the schema, so their ranges are checked here. */
static const char *admit_wait(struct rules *rules, const struct record_wait *wait)
{
	struct anchor *anchor = map_get_pointer(&rules->anchors, wait->thread);

	if (!within_limit(wait->start_ns, wait->blocked_ns, wait->runnable_ns, 0) ||
	    !within_limit(totals_sum(&wait->totals), wait->blocked_ns, wait->runnable_ns, 0))
		return out_of_range;
	if (wait->cause.reason >= REASON_COUNT || wait->cause.queue_reason >= REASON_COUNT ||
	    wait->cause.sleep_kind >= SLEEP_KIND_COUNT || wait->waker.kind >= WAKER_KIND_COUNT)
		return "a wait is of an unknown kind";

	const char *problem = advance(anchor, wait->start_ns, &wait->totals);

	if (!problem)
		*anchor = (struct anchor){ record_wait_end_ns(wait), record_wait_end_totals(wait) };
	return problem;
}

static const char *admit_info(struct rules *rules, const struct record_info *info)
{
	if (rules->has_info)
		return "it has a second INFO record";
	rules->has_info = true;
	rules->checkpoint_ns = info->start_ns;
	return NULL;
}

static const char *admit_checkpoint(struct rules *rules, const struct record_checkpoint *checkpoint)
{
	if (!rules->has_checkpoint && checkpoint->time_ns != rules->checkpoint_ns)
		return "the first checkpoint is not at the start";
	if (checkpoint->time_ns < rules->checkpoint_ns)
		return "a checkpoint goes back in time";
	rules->has_checkpoint = true;
	rules->run_sample_count = rules->run_remark_count = rules->run_request_count = 0;
	rules->checkpoint_ns = checkpoint->time_ns;
	return NULL;
}

static const char *count(uint32_t *so_far, uint32_t limit, const char *problem)
{
	if (*so_far == limit)
		return problem;
	++*so_far;
	return NULL;
}

static const char *admit_sample(struct rules *rules)
{
	return count(&rules->run_sample_count, RUN_SAMPLES_LIMIT,
		     "more samples lie between two checkpoints than the limit of 8,388,608");
}

const char *rules_admit(struct rules *rules, const struct record *record)
{
	if (rules->has_end)
		return "a record follows the END";
	if (!rules->has_info && record->type != RECORD_INFO)
		return "it does not begin with an INFO record";
	switch (record->type) {
	case RECORD_INFO:
		return admit_info(rules, &record->info);
	case RECORD_THREAD:
		return admit_thread(rules, &record->thread);
	case RECORD_PROGRESS:
		return advance(map_get_pointer(&rules->anchors, record->progress.thread),
			       record->progress.time_ns, &record->progress.totals);
	case RECORD_LABEL:
		return rules_anchor(rules, record->label.thread) ? NULL : not_live;
	case RECORD_THREAD_END:
		return admit_thread_end(rules, &record->thread_end);
	case RECORD_WAIT:
		return admit_wait(rules, &record->wait);
	case RECORD_SHORT_WAIT:
		return within_limit(record->short_wait.start_ns, record->short_wait.blocked_ns,
				    record->short_wait.runnable_ns, 0)
			       ? admit_sample(rules)
			       : out_of_range;
	case RECORD_TASK_WAITS:
		return within_limit(record->task_waits.start_ns, record->task_waits.duration_ns, 0,
				    0)
			       ? admit_sample(rules)
			       : out_of_range;
	case RECORD_SAMPLE:
		return admit_sample(rules);
	case RECORD_EVENT:
		return count(&rules->event_count, EVENTS_LIMIT,
			     "it has more events than the limit of 4,096");
	case RECORD_NOTE:
	case RECORD_DETAIL:
	case RECORD_PROGRAM_COST:
	case RECORD_OVERHEAD:
		return count(&rules->run_remark_count, RUN_REMARKS_LIMIT,
			     "more notes and costs lie between two checkpoints than the limit of "
			     "16,384");
	case RECORD_REQUEST:
	case RECORD_REQUEST_COUNTS:
	case RECORD_LATENCIES:
	case RECORD_LISTENER:
		return count(
			&rules->run_request_count, RUN_REQUESTS_LIMIT,
			"more records of requests lie between two checkpoints than the limit of "
			"1,048,576");
	case RECORD_SPAN:
	case RECORD_OPEN_SPAN:
		return totals_within_limit(record->span.start_ns, &record->span.spent)
			       ? NULL
			       : out_of_range;
	case RECORD_FRAME_NAME:
		return record->frame_name.frame && record->frame_name.name
			       ? NULL
			       : "a frame's name lacks the frame or the name";
	case RECORD_CHECKPOINT:
		return admit_checkpoint(rules, &record->checkpoint);
	case RECORD_END:
		rules->has_end = rules->has_checkpoint;
		return rules->has_end ? NULL : "it ends before any checkpoint";
	default:
		return NULL;
	}
}

struct nest {
	uint64_t end_ns;
	uint32_t height;
};

/* Each ends later than the one before, and is lower. The others can make no difference. */
typedef VEC(struct nest) nest_vec;

void span_nesting_deinit(struct span_nesting *nesting)
{
	map_for_each(entry, &nesting->by_thread) {
		vec_deinit((nest_vec *)entry->pointer);
		free(entry->pointer);
	}
	map_deinit(&nesting->by_thread);
}

static nest_vec *nests_of(struct span_nesting *nesting, thread_id thread)
{
	nest_vec *nests = map_get_pointer(&nesting->by_thread, thread);

	if (!nests) {
		nests = xcalloc(1, sizeof(*nests));
		map_put_pointer(&nesting->by_thread, thread, nests);
	}
	return nests;
}

uint32_t span_nesting_add(struct span_nesting *nesting, const struct record_span *span)
{
	nest_vec *nests = nests_of(nesting, span->thread);
	size_t highest_inside = FIRST_WHERE(nest, nests, nest->end_ns > span->start_ns);
	struct nest added = { span->start_ns + totals_sum(&span->spent), 1 };

	if (highest_inside < nests->count)
		added.height += nests->items[highest_inside].height;
	if (nests->count)
		added.end_ns = MAX(added.end_ns, nests->items[nests->count - 1].end_ns);
	while (nests->count && nests->items[nests->count - 1].height <= added.height)
		nests->count--;
	vec_push(nests, added);
	return added.height;
}

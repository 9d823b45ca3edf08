#include "output/export/export_samples.h"

#include <stdio.h>

size_t wait_event_parts(const struct wait_event *wait, struct sample parts[WAIT_PARTS_MAX])
{
	struct sample common = {
		.time_ns = wait->start_ns,
		.thread = wait->thread,
		.comm = wait->comm,
		.cpu = wait->cpu,
		.stack = wait->cause.stack,
	};
	size_t count = 0;

	if (wait->blocked_ns) {
		struct sample *part = &parts[count++];

		*part = common;
		part->weight_ns = part->own_ns = wait->blocked_ns;
		part->state = STATE_BLOCKED;
		part->reason = wait->cause.reason;
		part->object = wait->cause.object;
		part->sleep_kind = wait->cause.sleep_kind;
	}
	if (wait->runnable_ns) {
		struct sample *part = &parts[count++];

		*part = common;
		part->time_ns += wait->blocked_ns;
		part->weight_ns = part->own_ns = wait->runnable_ns;
		part->state = STATE_RUNNABLE;
		part->reason = wait->cause.queue_reason;
	}
	return count;
}

size_t wait_parts(const struct wait *wait, struct sample parts[WAIT_PARTS_MAX])
{
	const struct wait_event event = { .start_ns = wait->start_ns,
					  .blocked_ns = wait->blocked_ns,
					  .runnable_ns = wait->runnable_ns,
					  .thread = wait->thread,
					  .comm = wait->waiter->comm,
					  .cause = wait->waiter->cause };

	return wait_event_parts(&event, parts);
}

const char *wait_part_name(const struct sample *part)
{
	static char names[STATE_COUNT][REASON_COUNT][48];
	char *name = names[part->state][part->reason];

	if (!name[0])
		snprintf(name, sizeof(names[0][0]), "%s%s%s", state_name(part->state),
			 part->reason ? ": " : "", reason_name(part->reason));
	return name;
}

string_id sampled_event(const struct recording *recording)
{
	string_id event = 0;

	vec_for_each(source, &recording->sources)
		if (!event && !source->info.weight_is_ns)
			event = source->info.sampling_event;
	for (uint32_t i = 0; i < recording->counter_count; i++)
		if (recording->counters[i] == event)
			return 0;
	return event;
}

bool thread_samples_event(const struct recording *recording, thread_index thread, string_id event)
{
	uint32_t source = recording->threads.items[thread].source;

	return recording->sources.items[source].info.sampling_event == event;
}

void sample_list_add_lane(sample_list *list, const struct lane *lane)
{
	vec_for_each(sample, &lane->samples)
		vec_push(list, *sample);
	vec_for_each(wait, &lane->waits) {
		struct sample parts[WAIT_PARTS_MAX];

		for (size_t i = 0, count = wait_parts(wait, parts); i < count; i++)
			vec_push(list, parts[i]);
	}
}

static int by_time(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?:
	       COMPARE(a->thread, b->thread)   ?:
						 COMPARE(b->state, a->state);
}

void sample_list_sort(sample_list *list)
{
	vec_sort(list, by_time);
}

void sample_list_deinit(sample_list *list)
{
	vec_deinit(list);
}

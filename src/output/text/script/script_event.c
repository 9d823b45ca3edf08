#include "output/text/script/script_event.h"

static void describe_sample(struct script_event *event, const struct sample *sample)
{
	event->sample = sample;
	event->duration_ns = sample->state == STATE_ON_CPU ? sample->weight_ns : sample->own_ns;
	event->comm = sample->comm;
	event->label = sample->label;
	event->holder = sample->holder;
	event->cpu = sample->cpu;
	event->state = sample->state;
	event->stack = sample->stack;
	event->reason = sample->reason;
	event->sleep_kind = sample->sleep_kind;
	event->object = sample->object;
}

static void describe_wait(struct script_event *event, const struct timeline *timeline,
			  const struct wait *wait, enum state state)
{
	const struct wait_cpu *cpu = timeline_wait_cpu(timeline, wait);

	event->wait = wait;
	event->comm = wait->waiter->comm;
	event->label = wait->waiter->label;
	event->holder =
		state == STATE_RUNNABLE ? wait->waiter->cause.cgroup : wait->waiter->cause.holder;
	event->cpu = cpu->number;
	event->state = state;
	event->stack = wait->waiter->cause.stack;
	if (state == STATE_RUNNABLE) {
		event->duration_ns = wait->runnable_ns;
		event->reason = wait->waiter->cause.queue_reason;
		if (cpu->holder.tid || cpu->holder.comm)
			event->cpu_holder = &cpu->holder;
		return;
	}
	event->duration_ns = wait->blocked_ns;
	event->reason = wait->waiter->cause.reason;
	event->sleep_kind = wait->waiter->cause.sleep_kind;
	event->object = wait->waiter->cause.object;
	if (wait->waker->kind != WAKER_UNKNOWN)
		event->waker = wait->waker;
	if (wait->waiter->lock_owner != NO_THREAD)
		event->lock_owner = &timeline->recording.threads.items[wait->waiter->lock_owner];
}

struct script_event script_event_of(const struct timeline *timeline,
				    const struct timeline_event *source)
{
	const struct recording *recording = &timeline->recording;
	const struct thread *thread = &recording->threads.items[source->thread];
	struct script_event event = {
		.time_ns = source->time_ns,
		.thread = thread,
		.info = &recording->sources.items[thread->source].info,
		.comm = thread->comm,
		.host = recording_host_of(recording, source->thread),
	};

	switch (source->kind) {
	case TIMELINE_EVENT_REQUEST:
		event.request = *source->request;
		event.duration_ns = event.request->duration_ns;
		break;
	case TIMELINE_EVENT_SPAN:
		event.span = source->span;
		event.duration_ns = totals_sum(&source->span->spent);
		break;
	case TIMELINE_EVENT_BLOCKED:
		describe_wait(&event, timeline, source->wait, STATE_BLOCKED);
		break;
	case TIMELINE_EVENT_RUNNABLE:
		describe_wait(&event, timeline, source->wait, STATE_RUNNABLE);
		break;
	case TIMELINE_EVENT_SAMPLE:
		describe_sample(&event, source->sample);
		break;
	}
	return event;
}

bool script_event_counts(const struct script_event *event, const struct recording *recording,
			 size_t place)
{
	if (!event->sample || !event->sample->counters)
		return false;
	for (size_t i = 0; i < event->info->counter_count; i++)
		if (event->info->counters[i] == recording->counters[place])
			return true;
	return false;
}

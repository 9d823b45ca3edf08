/* What both forms of `script` say of an event, whatever its kind. */
#pragma once

#include "analysis/scan/event_merge.h"
#include "base/map.h"

struct script_event {
	uint64_t time_ns, duration_ns;
	const struct thread *thread;
	const struct record_info *info;
	string_id comm, host;
	/* The rest is not for spans and requests. */
	string_id label;
	uint32_t cpu;
	enum state state;
	stack_id stack;
	enum reason reason;
	enum sleep_kind sleep_kind;
	object_id object;
	object_id holder; /* as a sample's */
	/* Each is NULL where it does not apply, or is not known. */
	const struct request_event *request;
	const struct span *span;
	const struct wait *wait;
	const struct sample *sample;
	const struct waker *waker;
	const struct task *cpu_holder;
	const struct thread *lock_owner;
};

struct script_event script_event_of(const struct timeline *timeline,
				    const struct timeline_event *source);

/* Whether the event has a value for recording.counters[place]. */
bool script_event_counts(const struct script_event *event, const struct recording *recording,
			 size_t place);

/* The fields that many events share, as the key under which their text is kept. */
union script_cause {
	struct {
		object_id object;
		uint8_t state, reason, sleep_kind, waker_kind;
	};
	uint64_t key;
};

static inline union script_cause script_event_cause(const struct script_event *event)
{
	return (union script_cause){ { event->object, event->state, event->reason,
				       event->sleep_kind,
				       event->waker ? event->waker->kind : WAKER_UNKNOWN } };
}

/* Likewise the thread's index, above its name at the time. */
static inline uint64_t script_event_thread_key(const struct script_event *event,
					       const struct recording *recording)
{
	return key_of_two(event->thread - recording->threads.items, event->comm);
}

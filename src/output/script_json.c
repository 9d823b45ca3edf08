#include "output/script.h"

#include "output/script_event.h"

static void put_task(struct json *json, const struct labels *labels, const struct task *task)
{
	json_uint(json, "pid", task->pid);
	json_uint(json, "tid", task->tid);
	json_name(json, "comm", labels, task->comm);
}

static void put_thread(struct json *json, const struct labels *labels,
		       const struct script_event *event)
{
	const struct thread *thread = event->thread;

	put_task(json, labels,
		 &(struct task){ .pid = thread->pid, .tid = thread->tid, .comm = event->comm });
	if (thread_has_inner_ids(thread)) {
		json_uint(json, "inner_pid", thread->inner_pid);
		json_uint(json, "inner_tid", thread->inner_tid);
	}
	if (thread->kernel_thread)
		json_bool(json, "kernel_thread", true);
	if (event->host)
		json_name(json, "host", labels, event->host);
}

static void put_span(struct json *json, const struct labels *labels, const struct span *span)
{
	json_name(json, "span", labels, span->name);
	json_uint(json, "depth", span->depth);
	json_uint(json, "on_cpu_ns", span->spent.ns[STATE_ON_CPU]);
	json_uint(json, "runnable_ns", span->spent.ns[STATE_RUNNABLE]);
	json_uint(json, "blocked_ns", span->spent.ns[STATE_BLOCKED]);
}

static void put_counters(struct json *json, const struct recording *recording,
			 const struct script_event *event)
{
	json_begin_object(json, "counters");
	for (size_t i = 0; i < recording->counter_count; i++)
		if (script_event_counts(event, recording, i))
			json_uint(json, catalog_string(recording->catalog, recording->counters[i]),
				  event->sample->counters[i]);
	json_end_object(json);
}

static void put_waker(struct json *json, struct labels *labels, const struct waker *waker)
{
	json_begin_object(json, "waker");
	json_string(json, "kind", waker_kind_name(waker->kind));
	if (waker->kind == WAKER_THREAD)
		put_task(json, labels, &waker->task);
	if (waker->source)
		json_name(json, "source", labels, waker->source);
	if (waker->kind == WAKER_THREAD || waker->stack)
		json_stack(json, "stack", labels, waker->stack);
	json_end_object(json);
}

static void put_off_cpu(struct json *json, struct labels *labels, const struct script_event *event)
{
	json_string(json, "reason", reason_name(event->reason));
	json_name(json, "object", labels, event->object);
	if (event->sleep_kind)
		json_string(json, "sleep_state", sleep_kind_name(event->sleep_kind));
	if (event->waker)
		put_waker(json, labels, event->waker);
	if (event->cpu_holder) {
		json_begin_object(json, "cpu_holder");
		put_task(json, labels, event->cpu_holder);
		json_end_object(json);
	}
	if (event->lock_owner)
		json_uint(json, "lock_owner_tid", event->lock_owner->tid);
	if (event->wait && event->wait->began_before)
		json_bool(json, "began_before", true);
	if (event->wait && event->wait->unfinished)
		json_bool(json, "unfinished", true);
	if (event->sample)
		json_uint(json, "weight_ns", event->sample->weight_ns);
}

static void put_event(struct json *json, struct labels *labels, const struct script_event *event)
{
	json_begin_object(json, NULL);
	json_uint(json, "time_ns", event->time_ns);
	json_uint(json, "duration_ns", event->duration_ns);
	put_thread(json, labels, event);
	if (event->span) {
		put_span(json, labels, event->span);
	} else {
		json_uint(json, "cpu", event->cpu);
		json_string(json, "state", state_name(event->state));
		json_stack(json, "stack", labels, event->stack);
		if (event->state != STATE_ON_CPU)
			put_off_cpu(json, labels, event);
		else if (event->sample->counters)
			put_counters(json, labels->recording, event);
	}
	json_end_object(json);
}

void script_write_json(FILE *out, struct chronicle *chronicle, struct labels *labels)
{
	struct json json = { .out = out, .lazy = true };
	struct happening happening;

	while (!ferror_unlocked(out) && chronicle_next(chronicle, &happening)) {
		const struct script_event event = script_event_of(labels->recording, &happening);

		put_event(&json, labels, &event);
	}
}

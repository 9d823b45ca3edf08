#include "output/text/script/script.h"

#include "output/request_fields.h"
#include "output/text/script/script_event.h"

struct writer {
	struct json json;
	struct labels *labels;
	struct text_cache threads, causes;
};

static void put_task(struct json *json, const struct labels *labels, const struct task *task)
{
	json_uint(json, "pid", task->pid);
	json_uint(json, "tid", task->tid);
	json_name(json, "comm", labels, task->comm);
	json_label(json, labels, task->label);
}

static void write_thread(FILE *out, uint64_t key, void *context)
{
	const struct labels *labels = context;
	const struct thread *thread = &labels->recording->threads.items[key >> 32];
	string_id host = recording_host_of(labels->recording, key >> 32);
	struct json members = { .out = out, .depth = 1 };

	put_task(&members, labels,
		 &(struct task){ .pid = thread->pid, .tid = thread->tid, .comm = (string_id)key });
	json_task_number(&members, thread);
	if (thread_has_inner_ids(thread)) {
		json_uint(&members, "inner_pid", thread->inner_pid);
		json_uint(&members, "inner_tid", thread->inner_tid);
	}
	if (thread->kernel_thread)
		json_bool(&members, "kernel_thread", true);
	if (host)
		json_name(&members, "host", labels, host);
}

static void write_cause(FILE *out, uint64_t key, void *labels)
{
	union script_cause cause = { .key = key };
	struct json members = { .out = out, .depth = 1 };

	json_string(&members, "reason", reason_name(cause.reason));
	json_wait_object(&members, labels, cause.object);
	if (cause.sleep_kind)
		json_string(&members, "sleep_state", sleep_kind_name(cause.sleep_kind));
}

static void put_members(struct writer *writer, struct text_cache *cache, uint64_t key,
			piece_writer *write)
{
	const struct piece *piece = text_cache_get(cache, key, write, writer->labels);

	json_key(&writer->json, NULL);
	json_put_literal(&writer->json, piece->bytes, piece->size);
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
	if (waker->task.thread)
		json_task_number(json, &labels->recording->threads.items[waker->task.thread - 1]);
	if (waker->source)
		json_name(json, "source", labels, waker->source);
	if (waker->kind == WAKER_THREAD || waker->stack)
		json_stack(json, "stack", labels, waker->stack);
	json_end_object(json);
}

static void put_sampled_waker(struct json *json, struct labels *labels, const struct sample *sample)
{
	const struct thread *thread = &labels->recording->threads.items[sample->waker - 1];

	put_waker(json, labels,
		  &(struct waker){
			  .task = { .pid = thread->pid, .tid = thread->tid, .comm = thread->comm },
			  .stack = sample->waker_stack,
			  .kind = WAKER_THREAD });
}

static void put_off_cpu(struct writer *writer, const struct script_event *event)
{
	struct json *json = &writer->json;
	struct labels *labels = writer->labels;

	put_members(writer, &writer->causes, script_event_cause(event).key, write_cause);
	if (event->waker)
		put_waker(json, labels, event->waker);
	else if (event->sample && event->sample->waker)
		put_sampled_waker(json, labels, event->sample);
	if (event->state == STATE_BLOCKED)
		json_lock_holder(json, labels, event->holder);
	else
		json_cgroup(json, labels, event->holder);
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

static void put_event(struct writer *writer, const struct script_event *event)
{
	struct json *json = &writer->json;
	struct labels *labels = writer->labels;

	json_begin_object(json, NULL);
	json_uint(json, "time_ns", event->time_ns);
	json_uint(json, "duration_ns", event->duration_ns);
	put_members(writer, &writer->threads, script_event_thread_key(event, labels->recording),
		    write_thread);
	if (event->request) {
		json_request_members(json, labels->recording, event->request);
	} else if (event->span) {
		put_span(json, labels, event->span);
	} else {
		json_label(json, labels, event->label);
		json_uint(json, "cpu", event->cpu);
		json_string(json, "state", state_name(event->state));
		json_stack(json, "stack", labels, event->stack);
		if (event->state != STATE_ON_CPU)
			put_off_cpu(writer, event);
		else if (event->sample->counters)
			put_counters(json, labels->recording, event);
	}
	json_end_object(json);
}

void script_write_json(FILE *out, struct event_merge *merge, struct labels *labels)
{
	struct writer writer = { .json = { .out = out, .lazy = true }, .labels = labels };
	struct timeline_event source;

	while (!ferror_unlocked(out) && event_merge_next(merge, &source)) {
		const struct script_event event = script_event_of(merge->timeline, &source);

		put_event(&writer, &event);
	}
	text_cache_deinit(&writer.threads);
	text_cache_deinit(&writer.causes);
}

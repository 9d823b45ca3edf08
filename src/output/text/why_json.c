#include "output/labels.h"
#include "output/text/why.h"

struct writer {
	struct json json;
	struct labels labels;
	const struct recording *recording;
};

static void put_place(struct writer *writer, struct interval interval, thread_index index,
		      string_id comm)
{
	const struct thread *thread = &writer->recording->threads.items[index];

	json_uint(&writer->json, "time_ns", interval.from_ns);
	json_uint(&writer->json, "duration_ns", interval.to_ns - interval.from_ns);
	json_uint(&writer->json, "pid", thread->pid);
	json_uint(&writer->json, "tid", thread->tid);
	json_task_number(&writer->json, thread);
	json_name(&writer->json, "comm", &writer->labels, comm ?: thread->comm);
}

static void put_waker(struct writer *writer, const struct waker *waker)
{
	struct json *json = &writer->json;

	if (waker->kind == WAKER_UNKNOWN)
		return;
	json_begin_object(json, "waker");
	json_string(json, "kind", waker_kind_name(waker->kind));
	if (waker->source)
		json_name(&writer->json, "source", &writer->labels, waker->source);
	if (waker->kind == WAKER_THREAD) {
		json_uint(json, "tid", waker->task.tid);
		json_name(&writer->json, "comm", &writer->labels, waker->task.comm);
		json_stack(json, "stack", &writer->labels, waker->stack);
	}
	json_end_object(json);
}

static void put_segment(struct writer *writer, const struct path_segment *segment)
{
	struct json *json = &writer->json;

	json_begin_object(json, NULL);
	put_place(writer,
		  (struct interval){ segment->start_ns, segment->start_ns + segment->duration_ns },
		  segment->thread, segment->comm);
	json_string(json, "state", path_state_name(segment->state));
	json_stack(json, "stack", &writer->labels, segment->stack);
	json_wait_object(&writer->json, &writer->labels, segment->object);
	json_string(json, "reason", reason_name(segment->reason));
	if (segment->state == PATH_MIXED) {
		json_uint(json, "on_cpu_ns", segment->spent.ns[STATE_ON_CPU]);
		json_uint(json, "runnable_ns", segment->spent.ns[STATE_RUNNABLE]);
		json_uint(json, "blocked_ns", segment->spent.ns[STATE_BLOCKED]);
	}
	if (segment->state == PATH_MIXED && segment->sample) {
		const struct thread *waker =
			&writer->recording->threads.items[segment->sample->waker - 1];

		put_waker(writer,
			  &(struct waker){ .kind = WAKER_THREAD,
					   .task = { .tid = waker->tid, .comm = waker->comm },
					   .stack = segment->sample->waker_stack });
	}
	if (segment->stop)
		json_string(json, "stop", path_stop_name(segment->stop));
	if (segment->state == PATH_BLOCKED && segment->wait)
		put_waker(writer, segment->wait->waker);
	if (segment->link != NO_LINK)
		json_uint(json, "link", segment->link);
	json_end_object(json);
}

static void put_link(struct writer *writer, const struct path_link *link)
{
	const struct wait *wait = link->wait;
	struct json *json = &writer->json;

	json_begin_object(json, NULL);
	put_place(writer, (struct interval){ link->from_ns, link->to_ns }, link->waiter,
		  wait ? wait->waiter->comm : 0);
	json_string(json, "kind", wait ? "wait" : "birth");
	json_uint(json, "awaited_tid", writer->recording->threads.items[link->awaited].tid);
	if (wait) {
		json_string(json, "reason", reason_name(wait->waiter->cause.reason));
		json_wait_object(&writer->json, &writer->labels, wait->waiter->cause.object);
		json_stack(json, "stack", &writer->labels, wait->waiter->cause.stack);
		put_waker(writer, wait->waker);
	}
	if (link->outer != NO_LINK)
		json_uint(json, "link", link->outer);
	json_end_object(json);
}

void why_print_json(FILE *out, const struct answer *answer)
{
	const struct recording *recording = answer->graph->recording;
	struct writer writer = { .json = { .out = out, .lazy = true },
				 .labels = { .recording = recording },
				 .recording = recording };

	json_begin_object(&writer.json, NULL);
	put_place(&writer, answer->question.interval, answer->question.thread, 0);
	if (answer->finding)
		json_string(&writer.json, "finding", answer->finding->title);
	json_begin_array(&writer.json, "path");
	vec_for_each(segment, &answer->path.segments)
		put_segment(&writer, segment);
	json_end_array(&writer.json);
	json_begin_array(&writer.json, "links");
	vec_for_each(link, &answer->path.links)
		put_link(&writer, link);
	json_end_array(&writer.json);
	json_end_object(&writer.json);
	labels_deinit(&writer.labels);
}

/* Trace Event JSON, as Perfetto reads it: a track of states for each thread,
 * with samples as instants on it, wake-ups as flows, and spans and requests as asynchronous events.
 */
#include "output/export/export.h"

#include "base/units.h"
#include "base/version.h"
#include "output/export/export_samples.h"
#include "output/export/export_threads.h"
#include "output/json.h"
#include "output/request_fields.h"
#include "output/stack_volume.h"

/* Times are microseconds in floating point. Eighths of one are exact there, so slices that touch
 * never come to overlap by rounding, for which consumers would drop them. */
#define TICK_NS 125

struct trace {
	struct json json;
	const struct recording *recording;
	export_threads threads;
	struct labels *labels;
	unsigned states; /* that the filter selects */
	uint64_t last_id;
};

struct event {
	const char *phase, *category, *name;
	thread_index thread;
	uint64_t time_ns;
};

static double microseconds(const struct trace *trace, uint64_t time_ns)
{
	uint64_t origin_ns = trace->recording->window_start_ns;
	uint64_t ticks = time_ns > origin_ns ? (time_ns - origin_ns + TICK_NS / 2) / TICK_NS : 0;

	return (double)ticks * TICK_NS / NS_PER_US;
}

static void begin_event(struct trace *trace, const struct event *event)
{
	struct json *json = &trace->json;

	json_begin_object(json, NULL);
	json_string(json, "ph", event->phase);
	json_string(json, "cat", event->category);
	json_string(json, "name", event->name);
	json_uint(json, "pid", trace->threads.items[event->thread].pid);
	json_uint(json, "tid", trace->threads.items[event->thread].tid);
	json_double(json, "ts", microseconds(trace, event->time_ns));
}

/* Arguments follow, and then end_arguments(). */
static void begin_slice(struct trace *trace, struct event event, uint64_t duration_ns)
{
	event.phase = "X";
	begin_event(trace, &event);
	json_double(&trace->json, "dur",
		    microseconds(trace, event.time_ns + duration_ns) -
			    microseconds(trace, event.time_ns));
	json_begin_object(&trace->json, "args");
}

static void end_arguments(struct trace *trace)
{
	json_end_object(&trace->json);
	json_end_object(&trace->json);
}

static void write_stack(struct trace *trace, const char *key, stack_id stack)
{
	if (stack)
		json_stack(&trace->json, key, trace->labels, stack);
}

static void write_cause(struct trace *trace, const struct sample *sample)
{
	if (sample->reason)
		json_string(&trace->json, "reason", reason_name(sample->reason));
	if (sample->object)
		json_string(&trace->json, "object",
			    catalog_object_text(trace->recording->catalog, sample->object));
	write_stack(trace, "stack", sample->stack);
}

static void write_name(struct trace *trace, thread_index thread, const char *kind, const char *name)
{
	begin_event(trace, &(struct event){ .phase = "M",
					    .category = "__metadata",
					    .name = kind,
					    .thread = thread });
	json_begin_object(&trace->json, "args");
	json_string(&trace->json, "name", name);
	end_arguments(trace);
}

static void write_wait_part(struct trace *trace, const struct wait *wait, const struct sample *part)
{
	const char *name = wait_part_name(part);
	AUTO_FREE char *waker = export_waker(trace->recording, wait->waker);

	begin_slice(trace,
		    (struct event){ .category = state_name(part->state),
				    .name = name,
				    .thread = part->thread,
				    .time_ns = part->time_ns },
		    part->weight_ns);
	write_cause(trace, part);
	if (waker) {
		json_string(&trace->json, "waker", waker);
		if (part->state == STATE_BLOCKED)
			write_stack(trace, "waker_stack", wait->waker->stack);
	}
	if (wait->began_before)
		json_bool(&trace->json, "began_before", true);
	if (wait->unfinished)
		json_bool(&trace->json, "unfinished", true);
	end_arguments(trace);
}

static void write_flow_end(struct trace *trace, const char *phase, thread_index thread,
			   uint64_t time_ns)
{
	begin_event(trace, &(struct event){ .phase = phase,
					    .category = "wake-up",
					    .name = "wake-up",
					    .thread = thread,
					    .time_ns = time_ns });
	json_uint(&trace->json, "id", trace->last_id);
	/* To the slice around it, not to the next one. */
	json_string(&trace->json, "bp", "e");
	json_end_object(&trace->json);
}

/* Perfetto draws a flow from slice to slice, so each end gets an empty slice at the very moment. */
static void write_wake_up(struct trace *trace, const struct wait *wait)
{
	thread_index waker = wait->waker->task.thread - 1;
	uint64_t time_ns = wait->start_ns + wait->blocked_ns;

	if (wait->waker->kind != WAKER_THREAD || waker >= trace->threads.count ||
	    !trace->threads.items[waker].name)
		return;
	/* The wake-up lies outside the range. */
	if ((wait->began_before && !wait->blocked_ns) || (wait->unfinished && !wait->runnable_ns))
		return;

	AUTO_FREE char *wakes = xasprintf("wakes %s", trace->threads.items[wait->thread].name);
	AUTO_FREE char *woken = xasprintf("woken by %s", trace->threads.items[waker].name);

	trace->last_id++;
	begin_slice(
		trace,
		(struct event){
			.category = "wake-up", .name = wakes, .thread = waker, .time_ns = time_ns },
		0);
	write_stack(trace, "stack", wait->waker->stack);
	end_arguments(trace);
	write_flow_end(trace, "s", waker, time_ns);
	begin_slice(trace,
		    (struct event){ .category = "wake-up",
				    .name = woken,
				    .thread = wait->thread,
				    .time_ns = time_ns },
		    0);
	end_arguments(trace);
	write_flow_end(trace, "f", wait->thread, time_ns);
}

/* Only the sum of the short waits is known, not where each lies. They still get slices, named so,
 * since adding up durations must give each state's true total. */
static void write_stretch(struct trace *trace, const struct stretch *stretch)
{
	static const struct {
		enum state state;
		const char *name;
	} parts[] = {
		{ .state = STATE_BLOCKED, .name = "blocked: short waits, summed" },
		{ .state = STATE_RUNNABLE, .name = "runnable: short waits, summed" },
		{ .state = STATE_ON_CPU, .name = "on-cpu" },
	};
	uint64_t time_ns = stretch->start_ns;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		uint64_t duration_ns = stretch->totals.ns[parts[i].state];

		if (duration_ns && trace->states & 1U << parts[i].state) {
			begin_slice(trace,
				    (struct event){ .category = state_name(parts[i].state),
						    .name = parts[i].name,
						    .thread = stretch->thread,
						    .time_ns = time_ns },
				    duration_ns);
			end_arguments(trace);
		}
		time_ns += duration_ns;
	}
}

static void write_sample(struct trace *trace, const struct sample *sample)
{
	const struct recording *recording = trace->recording;
	frame_id innermost = catalog_stack(recording->catalog, sample->stack).frame;
	struct json *json = &trace->json;

	begin_event(trace, &(struct event){ .phase = "i",
					    .category = "sample",
					    .name = labels_frame(trace->labels, innermost),
					    .thread = sample->thread,
					    .time_ns = sample->time_ns });
	json_string(json, "s", "t");
	json_begin_object(json, "args");
	json_string(json, "state", state_name(sample->state));
	json_uint(json, "weight_ns", sample->weight_ns);
	write_cause(trace, sample);
	if (sample->counters) {
		json_begin_object(json, "counters");
		for (uint32_t i = 0; i < recording->counter_count; i++)
			json_uint(json, catalog_string(recording->catalog, recording->counters[i]),
				  sample->counters[i]);
		json_end_object(json);
	}
	end_arguments(trace);
}

/* Asynchronous, since a call begins and ends in the middle of the thread's slices. */
static void write_span(struct trace *trace, const struct span *span)
{
	struct json *json = &trace->json;
	const char *name = catalog_string(trace->recording->catalog, span->name);
	uint64_t end_ns = span->start_ns + totals_sum(&span->spent);

	begin_event(trace, &(struct event){ .phase = "b",
					    .category = "span",
					    .name = name,
					    .thread = span->thread,
					    .time_ns = span->start_ns });
	json_uint(json, "id", ++trace->last_id);
	json_begin_object(json, "args");
	json_string(json, "thread", trace->threads.items[span->thread].name);
	json_uint(json, "on_cpu_ns", span->spent.ns[STATE_ON_CPU]);
	json_uint(json, "runnable_ns", span->spent.ns[STATE_RUNNABLE]);
	json_uint(json, "blocked_ns", span->spent.ns[STATE_BLOCKED]);
	end_arguments(trace);
	begin_event(trace, &(struct event){ .phase = "e",
					    .category = "span",
					    .name = name,
					    .thread = span->thread,
					    .time_ns = end_ns });
	json_uint(json, "id", trace->last_id);
	json_end_object(json);
}

static void write_request(struct trace *trace, thread_index thread,
			  const struct request_event *request)
{
	AUTO_FREE char *name = request_name(trace->recording->catalog, request);
	struct event event = { .phase = "b",
			       .category = "request",
			       .name = name,
			       .thread = thread,
			       .time_ns = request->start_ns };

	begin_event(trace, &event);
	json_uint(&trace->json, "id", ++trace->last_id);
	json_begin_object(&trace->json, "args");
	json_request_members(&trace->json, trace->recording, request);
	end_arguments(trace);
	event.phase = "e";
	event.time_ns += request->duration_ns;
	begin_event(trace, &event);
	json_uint(&trace->json, "id", trace->last_id);
	json_end_object(&trace->json);
}

static void write_states(struct trace *trace, thread_index index, const struct lane *lane)
{
	const struct export_thread *thread = &trace->threads.items[index];

	if (!thread->name)
		return;
	if (thread->first_of_process)
		write_name(trace, index, "process_name", thread->process_name);
	write_name(trace, index, "thread_name", thread->name);
	lane_for_each_stretch(stretch, lane)
		write_stretch(trace, stretch);
	vec_for_each(wait, &lane->waits) {
		struct sample parts[WAIT_PARTS_MAX];

		for (size_t i = 0, count = wait_parts(wait, parts); i < count; i++)
			write_wait_part(trace, wait, &parts[i]);
	}
}

static void write_events(struct trace *trace, const struct timeline *timeline)
{
	json_begin_array(&trace->json, "traceEvents");
	/* Of two events with one start, consumers nest the later in the file inside the other. */
	for (thread_index i = 0; i < timeline->lanes.count; i++)
		write_states(trace, i, &timeline->lanes.items[i]);
	vec_for_each(lane, &timeline->lanes) {
		/* A thread without any time can still have an event. */
		if (!trace->threads.items[lane - timeline->lanes.items].name)
			continue;
		vec_for_each(wait, &lane->waits)
			write_wake_up(trace, wait);
		vec_for_each(sample, &lane->samples)
			write_sample(trace, sample);
		vec_for_each(span, &lane->spans)
			write_span(trace, span);
		vec_for_each(request, &lane->requests)
			write_request(trace, lane - timeline->lanes.items, *request);
	}
	json_end_array(&trace->json);
}

struct error *export_perfetto(struct export_job *job)
{
	TRY(timeline_load(&job->timeline, job->input, TIMELINE_SELECTED));
	TRY(check_timeline_volume(&job->timeline));

	const struct recording *recording = &job->timeline.recording;
	AUTO_FREE char *title = export_title(recording);
	struct trace trace = {
		.json = { .out = job->out, .lazy = true },
		.recording = recording,
		.threads = export_threads_of(&job->labels),
		.labels = &job->labels,
		.states = job->input->filter.states ?: ~0U,
	};

	json_begin_object(&trace.json, NULL);
	write_events(&trace, &job->timeline);
	json_string(&trace.json, "displayTimeUnit", "ms");
	json_begin_object(&trace.json, "otherData");
	json_string(&trace.json, "title", title);
	json_string(&trace.json, "version", "offcpu " OFFCPU_VERSION);
	json_uint(&trace.json, "start_ns", recording->window_start_ns);
	json_end_object(&trace.json);
	json_end_object(&trace.json);
	export_threads_deinit(&trace.threads);
	return NULL;
}

/* The Firefox Profiler's processed format: samples weighed by time, and the rest as markers. */
#include "output/export/export.h"

#include <sys/param.h>

#include "base/units.h"
#include "output/export/export_threads.h"
#include "output/export/firefox/firefox_tables.h"
#include "output/request_fields.h"

enum {
	/* The first whose threads share their stacks. The profiler upgrades older ones itself. */
	PROCESSED_VERSION = 60,
	GECKO_VERSION = 32,
	PHASE_INTERVAL = 1,
};

struct firefox {
	struct json json;
	const struct recording *recording;
	struct firefox_tables *tables;
	uint64_t piece_ns;
};

/* One part of a wait, or else a span or a request, of which `part` then has just the times. */
struct marker {
	struct sample part;
	const struct wait *wait;
	const struct span *span;
	const struct request_event *request;
};

struct marker_field {
	const char *key, *label, *format;
};

static double milliseconds(uint64_t ns)
{
	return (double)ns / NS_PER_MS;
}

static void write_time(struct firefox *firefox, const char *key, uint64_t time_ns)
{
	uint64_t origin_ns = firefox->recording->window_start_ns;

	json_double(&firefox->json, key, milliseconds(MAX(time_ns, origin_ns) - origin_ns));
}

static void write_texts(struct json *json, const char *key, const char *const *texts)
{
	json_begin_array(json, key);
	for (; *texts; texts++)
		json_string(json, NULL, *texts);
	json_end_array(json);
}

static void write_categories(struct json *json)
{
	static const struct {
		const char *name, *colour;
	} categories[FIREFOX_CATEGORY_COUNT] = {
		[FIREFOX_OTHER] = { .name = "Other", .colour = "grey" },
		[FIREFOX_USER] = { .name = "User", .colour = "yellow" },
		[FIREFOX_KERNEL] = { .name = "Kernel", .colour = "orange" },
		[FIREFOX_JIT] = { .name = "JIT", .colour = "green" },
		[FIREFOX_RUNNABLE] = { .name = "Runnable", .colour = "purple" },
		[FIREFOX_BLOCKED] = { .name = "Blocked", .colour = "blue" },
	};

	json_begin_array(json, "categories");
	for (size_t i = 0; i < ARRAY_SIZE(categories); i++) {
		json_begin_object(json, NULL);
		json_string(json, "name", categories[i].name);
		json_string(json, "color", categories[i].colour);
		write_texts(json, "subcategories", (const char *[]){ "Other", NULL });
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_marker_schema(struct json *json, const char *name, const char *label,
				const struct marker_field *fields)
{
	json_begin_object(json, NULL);
	json_string(json, "name", name);
	json_string(json, "chartLabel", label);
	json_string(json, "tableLabel", label);
	write_texts(json, "display",
		    (const char *[]){ "marker-chart", "marker-table", "timeline-overview", NULL });
	json_begin_array(json, "fields");
	for (; fields->key; fields++) {
		json_begin_object(json, NULL);
		json_string(json, "key", fields->key);
		json_string(json, "label", fields->label);
		json_string(json, "format", fields->format);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void write_marker_schemas(struct json *json)
{
	static const struct marker_field wait[] = {
		{ .key = "reason", .label = "Reason", .format = "string" },
		{ .key = "object", .label = "Waiting for", .format = "string" },
		{ .key = "waker", .label = "Woken by", .format = "string" },
		{ .key = "extent", .label = "Extent", .format = "string" },
		{ 0 },
	};
	static const struct marker_field span[] = {
		{ .key = "onCpu", .label = "On a CPU", .format = "duration" },
		{ .key = "runnable", .label = "Runnable", .format = "duration" },
		{ .key = "blocked", .label = "Blocked", .format = "duration" },
		{ 0 },
	};
	static const struct marker_field request[] = {
		{ .key = "object", .label = "Connection", .format = "string" },
		{ .key = "outcome", .label = "Outcome", .format = "string" },
		{ .key = "queue", .label = "Unread for", .format = "duration" },
		{ .key = "weight", .label = "Stands for", .format = "integer" },
		{ 0 },
	};

	json_begin_array(json, "markerSchema");
	write_marker_schema(json, "Wait", "{marker.data.object}", wait);
	write_marker_schema(json, "Span", "{marker.name}", span);
	write_marker_schema(json, "Request", "{marker.name}", request);
	json_end_array(json);
}

static void write_meta(struct firefox *firefox)
{
	const struct recording *recording = firefox->recording;
	uint64_t origin_unix_ns =
		recording->start_unix_ns - (recording->start_ns - recording->window_start_ns);
	AUTO_FREE char *title = export_title(recording);
	struct json *json = &firefox->json;

	json_begin_object(json, "meta");
	json_uint(json, "version", GECKO_VERSION);
	json_uint(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_string(json, "product", title);
	json_string(json, "importedFrom", "offcpu");
	json_double(json, "startTime", milliseconds(origin_unix_ns));
	write_time(firefox, "profilingStartTime", recording->start_ns);
	write_time(firefox, "profilingEndTime", recording->end_ns);
	json_double(json, "interval", milliseconds(firefox->piece_ns));
	json_uint(json, "processType", 0);
	json_uint(json, "stackwalk", 1);
	json_bool(json, "symbolicated", true);
	json_bool(json, "symbolicationNotSupported", true);
	json_bool(json, "usesOnlyOneStackType", true);
	json_bool(json, "sourceCodeIsNotOnSearchfox", true);
	json_begin_object(json, "sampleUnits");
	json_string(json, "time", "ms");
	json_string(json, "eventDelay", "ms");
	json_string(json, "threadCPUDelta", "ns");
	json_end_object(json);
	write_categories(json);
	write_marker_schemas(json);
	json_end_object(json);
}

static void write_samples(struct firefox *firefox, const struct thread *thread,
			  const struct lane *lane)
{
	CLEANUP(sample_list_deinit)
	sample_list samples = firefox_samples(thread, lane, firefox->piece_ns);
	struct json *json = &firefox->json;

	json_begin_object(json, "samples");
	json_uint(json, "length", samples.count);
	json_string(json, "weightType", "tracing-ms");
	FIREFOX_COLUMN(json, "time", &samples, write_time(firefox, NULL, row->time_ns));
	FIREFOX_COLUMN(json, "weight", &samples,
		       json_double(json, NULL, milliseconds(row->weight_ns)));
	FIREFOX_COLUMN(json, "stack", &samples,
		       json_uint(json, NULL, firefox_tables_stack(firefox->tables, row)));
	FIREFOX_COLUMN(json, "threadCPUDelta", &samples,
		       json_uint(json, NULL, firefox_cpu_delta_ns(&samples, row)));
	json_end_object(json);
}

static const char *extent_of(const struct wait *wait)
{
	if (wait->began_before)
		return wait->unfinished ? "began earlier, end not seen" : "began earlier";
	return wait->unfinished ? "end not seen" : NULL;
}

static void write_wait_data(struct firefox *firefox, const struct marker *marker)
{
	const struct sample *part = &marker->part;
	AUTO_FREE char *waker = export_waker(firefox->recording, marker->wait->waker);
	const char *extent = extent_of(marker->wait);
	struct json *json = &firefox->json;

	json_begin_object(json, NULL);
	json_string(json, "type", "Wait");
	if (part->reason)
		json_string(json, "reason", reason_name(part->reason));
	if (part->object)
		json_string(json, "object",
			    catalog_object_text(firefox->recording->catalog, part->object));
	if (waker)
		json_string(json, "waker", waker);
	if (extent)
		json_string(json, "extent", extent);
	json_begin_object(json, "cause");
	write_time(firefox, "time", part->time_ns);
	json_uint(json, "stack", firefox_tables_stack(firefox->tables, part));
	json_end_object(json);
	json_end_object(json);
}

static void write_span_data(struct json *json, const struct span *span)
{
	json_begin_object(json, NULL);
	json_string(json, "type", "Span");
	json_double(json, "onCpu", milliseconds(span->spent.ns[STATE_ON_CPU]));
	json_double(json, "runnable", milliseconds(span->spent.ns[STATE_RUNNABLE]));
	json_double(json, "blocked", milliseconds(span->spent.ns[STATE_BLOCKED]));
	json_end_object(json);
}

static void write_request_data(struct firefox *firefox, const struct request_event *request)
{
	struct json *json = &firefox->json;

	json_begin_object(json, NULL);
	json_string(json, "type", "Request");
	json_string(json, "object",
		    catalog_object_text(firefox->recording->catalog, request->socket));
	json_string(json, "outcome", request_outcome_name(request->outcome));
	json_double(json, "queue", milliseconds(request->queue_ns));
	json_uint(json, "weight", request->weight);
	json_end_object(json);
}

static void write_data(struct firefox *firefox, const struct marker *marker)
{
	if (marker->request)
		write_request_data(firefox, marker->request);
	else if (marker->span)
		write_span_data(&firefox->json, marker->span);
	else
		write_wait_data(firefox, marker);
}

static uint32_t name_of(struct firefox *firefox, const struct marker *marker)
{
	const struct catalog *catalog = firefox->recording->catalog;
	AUTO_FREE char *request = marker->request ? request_name(catalog, marker->request) : NULL;
	const char *name = marker->span ? catalog_string(catalog, marker->span->name)
					: request ?: wait_part_name(&marker->part);

	return firefox_tables_string(firefox->tables, name);
}

static enum firefox_category category_of(const struct marker *marker)
{
	return marker->wait ? firefox_category_of_wait(marker->part.state) : FIREFOX_USER;
}

typedef VEC(struct marker) marker_list;

static marker_list markers_of(const struct lane *lane)
{
	marker_list markers = { 0 };

	vec_for_each(wait, &lane->waits) {
		struct sample parts[WAIT_PARTS_MAX];

		for (size_t i = 0, count = wait_parts(wait, parts); i < count; i++)
			vec_push(&markers, (struct marker){ .part = parts[i], .wait = wait });
	}
	vec_for_each(span, &lane->spans) {
		struct marker *marker = vec_add(&markers);

		marker->part.time_ns = span->start_ns;
		marker->part.weight_ns = totals_sum(&span->spent);
		marker->span = span;
	}
	vec_for_each(request, &lane->requests) {
		struct marker *marker = vec_add(&markers);

		marker->part.time_ns = (*request)->start_ns;
		marker->part.weight_ns = (*request)->duration_ns;
		marker->request = *request;
	}
	return markers;
}

static void write_markers(struct firefox *firefox, const struct lane *lane)
{
	marker_list markers = markers_of(lane);
	struct json *json = &firefox->json;

	json_begin_object(json, "markers");
	json_uint(json, "length", markers.count);
	FIREFOX_COLUMN(json, "name", &markers, json_uint(json, NULL, name_of(firefox, row)));
	FIREFOX_COLUMN(json, "category", &markers, json_uint(json, NULL, category_of(row)));
	FIREFOX_COLUMN(json, "phase", &markers, json_uint(json, NULL, PHASE_INTERVAL));
	FIREFOX_COLUMN(json, "startTime", &markers, write_time(firefox, NULL, row->part.time_ns));
	FIREFOX_COLUMN(json, "endTime", &markers,
		       write_time(firefox, NULL, row->part.time_ns + row->part.weight_ns));
	FIREFOX_COLUMN(json, "data", &markers, write_data(firefox, row));
	json_end_object(json);
	vec_deinit(&markers);
}

static void write_thread(struct firefox *firefox, const struct export_thread *exported,
			 const struct thread *thread, const struct lane *lane)
{
	AUTO_FREE char *pid = xasprintf("%u", exported->pid);
	struct json *json = &firefox->json;

	json_begin_object(json, NULL);
	json_string(json, "name", exported->name);
	json_string(json, "processName", exported->process_name);
	json_string(json, "processType", "default");
	json_string(json, "pid", pid);
	json_uint(json, "tid", exported->tid);
	json_bool(json, "isMainThread", exported->pid == exported->tid);
	json_bool(json, "showMarkersInTimeline", true);
	write_time(firefox, "processStartupTime", firefox->recording->start_ns);
	json_null(json, "processShutdownTime");
	write_time(firefox, "registerTime", thread->first_ns);
	write_time(firefox, "unregisterTime", thread->last_ns);
	json_begin_array(json, "pausedRanges");
	json_end_array(json);
	write_samples(firefox, thread, lane);
	write_markers(firefox, lane);
	json_end_object(json);
}

struct error *export_firefox(struct export_job *job)
{
	TRY(timeline_load(&job->timeline, job->input, TIMELINE_SELECTED_EVENTS));

	const struct recording *recording = &job->timeline.recording;
	CLEANUP(export_threads_deinit) export_threads threads = export_threads_of(&job->labels);
	struct firefox firefox = {
		.json = { .out = job->out, .lazy = true },
		.recording = recording,
		.piece_ns = firefox_piece_ns(recording),
		.tables = firefox_tables_create(&job->labels),
	};

	json_begin_object(&firefox.json, NULL);
	write_meta(&firefox);
	json_begin_array(&firefox.json, "threads");
	for (thread_index i = 0; i < job->timeline.lanes.count; i++)
		if (threads.items[i].name)
			write_thread(&firefox, &threads.items[i], &recording->threads.items[i],
				     &job->timeline.lanes.items[i]);
	json_end_array(&firefox.json);
	firefox_tables_write(firefox.tables, &firefox.json);
	json_end_object(&firefox.json);
	firefox_tables_destroy(firefox.tables);
	return NULL;
}

/* Requests for Pyroscope's /ingest: a pprof profile for each service.
 *
 * Each set of labels becomes a series there, so ids of processes and threads are left out. */
#include <ctype.h>
#include <inttypes.h>

#include "output/export/profiles/pprof_writer.h"
#include "output/export/profiles/process_profiles.h"
#include "output/export/profiles/requests.h"
#include "output/words/wording.h"

enum {
	VALUE_TASKS = PPROF_TIME_COUNT,
	VALUE_COUNT,
	/* Upper bounds. */
	SAMPLE_BYTES = 64,
	LABEL_BYTES = 10,
	LOCATION_BYTES = 3,
};

/* The totals that have the same labels and stack. */
struct row {
	const struct resource *resource;
	uint32_t service, thread_name; /* in rows.names */
	stack_id stack;
	uint8_t reason;
	int64_t values[VALUE_COUNT];
};

struct rows {
	VEC(struct row) list;
	struct key_index index, label_sets;
	struct string_table names;
};

static void rows_deinit(struct rows *rows)
{
	vec_deinit(&rows->list);
	key_index_deinit(&rows->index);
	key_index_deinit(&rows->label_sets);
	string_table_deinit(&rows->names);
}

/* With an underscore for each character that Pyroscope refuses. The caller frees it. */
static char *plain_name(const char *name, const char *also_allowed)
{
	char *plain = xstrdup(name);

	for (char *c = plain; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr(also_allowed, *c))
			*c = '_';
	return plain;
}

/* The cgroup's path often holds the number of a session, and the program's name that of a thread.
 */
static bool is_label(const struct attribute *attribute)
{
	return attribute->text && strcmp(attribute->key, ATTRIBUTE_SERVICE) != 0 &&
	       strcmp(attribute->key, ATTRIBUTE_CGROUP) != 0 &&
	       strcmp(attribute->key, ATTRIBUTE_PROGRAM) != 0;
}

static uint32_t labels_number(struct rows *rows, const struct resource *resource)
{
	AUTO_FREE char *all = NULL;

	vec_for_each(attribute, &resource->attributes)
		if (is_label(attribute))
			text_append(&all, "%s=%s,", attribute->key, attribute->text);
	return string_table_add(&rows->names, all ?: "");
}

static void add_total(struct rows *rows, const struct recording *recording,
		      const struct stack_total *total, const struct resource *resource,
		      uint64_t service_and_labels)
{
	AUTO_FREE char *family = family_name(recording, total->comm, true);
	uint32_t thread_name = string_table_add(&rows->names, family);
	uint64_t set = key_index_number(&rows->label_sets, service_and_labels,
					key_of_two(thread_name, total->reason));
	struct row *row = keyed_item(&rows->list, &rows->index, set, total->stack);
	int type = total->type == PROFILE_TASKS ? VALUE_TASKS : pprof_value_of(total->type);

	row->resource = resource;
	row->service = service_and_labels >> 32;
	row->thread_name = thread_name;
	row->stack = total->stack;
	row->reason = total->reason;
	pprof_add_value(&row->values[type], total->ns);
	if (type != VALUE_TASKS)
		pprof_add_value(&row->values[PPROF_WALL], total->ns);
}

static int by_service(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(a->service, b->service)           ?:
	       COMPARE(a->resource, b->resource)         ?:
	       COMPARE(a->thread_name, b->thread_name)   ?:
	       COMPARE(a->reason, b->reason) ?: COMPARE(a->stack, b->stack);
}

static void rows_fill(struct rows *rows, const struct process_profiles *profiles,
		      const struct recording *recording)
{
	AUTO_FREE uint64_t *keys = xcalloc(profiles->resources.count, sizeof(*keys));

	vec_for_each(resource, &profiles->resources) {
		AUTO_FREE char *name =
			plain_name(attributes_get(&resource->attributes, ATTRIBUTE_SERVICE), "-./");
		uint32_t service = string_table_add(&rows->names, name);

		keys[resource - profiles->resources.items] =
			key_of_two(service, labels_number(rows, resource));
	}
	vec_for_each(total, &profiles->totals)
		add_total(rows, recording, total, &profiles->resources.items[total->resource],
			  keys[total->resource]);
	vec_sort(&rows->list, by_service);
}

/* Returns no less than the bytes that it took. */
static size_t write_row(struct pprof_writer *writer, const struct rows *rows, struct row *row)
{
	vec_for_each(attribute, &row->resource->attributes) {
		AUTO_FREE char *key = plain_name(attribute->key, "");

		if (is_label(attribute))
			pprof_add_label(writer, key, attribute->text, 0);
	}
	pprof_add_label(writer, "thread", rows->names.texts.items[row->thread_name], 0);
	pprof_add_label(writer, "reason", reason_name(row->reason), 0);

	size_t bytes = SAMPLE_BYTES + LABEL_BYTES * writer->labels.count;

	pprof_write_sample(writer, row->stack, row->values, VALUE_COUNT);
	return bytes + LOCATION_BYTES * writer->locations.count;
}

/* Of as many rows from `first` on as belong together and fit. Returns where they end. */
static struct row *make_request(const struct rows *rows, struct row *first, struct labels *labels,
				uint64_t start_unix_ns, const struct request_sink *sink)
{
	uint64_t duration_ns = labels->recording->recorded_ns;
	struct row *row = first, *end = rows->list.items + rows->list.count;
	AUTO_FREE char *body = NULL;
	size_t size = 0, bytes = 0;
	FILE *out = open_memstream(&body, &size);
	struct pprof_writer writer;

	if (!out)
		out_of_memory();
	pprof_writer_init(&writer, out, labels, start_unix_ns, duration_ns);
	pprof_write_sample_type(&writer, "task_wait", "nanoseconds");
	do
		bytes += write_row(&writer, rows, row++);
	while (row < end && row->service == first->service && row - first < PROFILE_SAMPLES_MOST &&
	       bytes + code_tables_bytes(&writer.code) < sink->most_bytes);
	pprof_writer_finish(&writer);
	if (fclose(out))
		out_of_memory();

	AUTO_FREE char *query = xasprintf(
		"name=%s&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=offcpu",
		rows->names.texts.items[first->service], start_unix_ns / (uint64_t)NS_PER_S,
		(start_unix_ns + duration_ns) / (uint64_t)NS_PER_S);

	sink->take(sink->context, query, body, size);
	return row;
}

struct error *pyroscope_requests(struct export_job *job, const struct request_sink *sink)
{
	const struct recording *recording = &job->timeline.recording;
	CLEANUP(process_profiles_deinit) struct process_profiles profiles = { 0 };
	CLEANUP(rows_deinit) struct rows rows = { 0 };
	uint64_t delay_ns = 0;

	TRY(process_profiles_load(&profiles, job, false));
	rows_fill(&rows, &profiles, recording);
	for (size_t next = 0; next < rows.list.count;) {
		struct row *first = &rows.list.items[next];

		/* Two profiles of one series in the same millisecond would be taken for copies. */
		delay_ns = next && first[-1].service == first->service ? delay_ns + NS_PER_MS : 0;
		next = make_request(&rows, first, &job->labels, recording->start_unix_ns + delay_ns,
				    sink) -
		       rows.list.items;
	}
	return NULL;
}

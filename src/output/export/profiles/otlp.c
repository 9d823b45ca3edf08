/* OpenTelemetry's profiles: for each process, a profile for each state. */
#include <sys/param.h>

#include "base/version.h"
#include "output/export/profiles/otlp_dictionary.h"
#include "output/export/profiles/process_profiles.h"
#include "output/export/profiles/requests.h"

enum {
	SAMPLE_ATTRIBUTES_MOST = 4,
	/* Upper bounds, for what the dictionary does not count. */
	SAMPLE_BYTES = 48,
	PROFILE_BYTES = 96,
	ATTRIBUTE_BYTES = 12,
};

/* Pyroscope adds up the values of a sample only for "off_cpu" without a period. Of any other type
 * it takes one value a sample, and names the profile after the period. */
static const struct {
	const char *name;
	bool joins_values;
} types[PROFILE_TYPE_COUNT] = {
	[STATE_ON_CPU] = { .name = "cpu" },
	[STATE_RUNNABLE] = { .name = "off_cpu", .joins_values = true },
	[STATE_BLOCKED] = { .name = "off_cpu", .joins_values = true },
	[PROFILE_TASKS] = { .name = "task_wait" },
};

struct request {
	const struct process_profiles *profiles;
	const struct request_sink *sink;
	struct labels *labels;
	struct otlp_dictionary dictionary;
	VEC(Otlp__ResourceProfiles *) resources;
	const struct resource *resource; /* the last of them, and its profiles */
	VEC(Otlp__Profile *) its_profiles;
	struct map templates; /* from a total's index to a sample without values */
	size_t bytes;
};

static bool is_full(const struct request *request)
{
	return request->bytes + otlp_dictionary_bytes(&request->dictionary) >=
	       request->sink->most_bytes;
}

static void add_attribute(struct request *request, Otlp__Sample *sample, const char *key,
			  const char *text, int64_t number)
{
	if (!text || text[0])
		sample->attributes[sample->n_attributes++] =
			otlp_dictionary_attribute(&request->dictionary, key, text, number);
}

static const Otlp__Sample *template_of(struct request *request, uint32_t index)
{
	const struct recording *recording = request->labels->recording;
	const struct stack_total *total = &request->profiles->totals.items[index];
	Otlp__Sample *sample = map_get_pointer(&request->templates, index);

	if (sample)
		return sample;
	sample = OTLP_NEW(&request->dictionary, Sample, SAMPLE);
	sample->stack = otlp_dictionary_stack(&request->dictionary, total->stack);
	sample->attributes = OTLP_ARRAY(&request->dictionary, int32_t, SAMPLE_ATTRIBUTES_MOST);
	if (total->type == PROFILE_TASKS) {
		add_attribute(request, sample, "offcpu.task", task_kind_name(total->task_kind), 0);
	} else {
		add_attribute(request, sample, "thread.name",
			      catalog_string(recording->catalog, total->comm), 0);
		add_attribute(request, sample, "thread.id", NULL,
			      recording->threads.items[total->thread].tid);
		add_attribute(request, sample, "offcpu.state", state_name(total->type), 0);
	}
	add_attribute(request, sample, "offcpu.reason", reason_name(total->reason), 0);
	map_put_pointer(&request->templates, index, sample);
	return sample;
}

static void end_resource(struct request *request)
{
	if (!request->resource)
		return;

	Otlp__ScopeProfiles *scope =
		request->resources.items[request->resources.count - 1]->scopes[0];

	scope->n_profiles = request->its_profiles.count;
	scope->profiles = TAKE(request->its_profiles.items);
	vec_push(&request->dictionary.allocations, scope->profiles);
	vec_deinit(&request->its_profiles);
	request->resource = NULL;
}

static Otlp__Resource *resource_message(struct request *request, const attribute_list *attributes)
{
	struct otlp_dictionary *dictionary = &request->dictionary;
	Otlp__Resource *resource = OTLP_NEW(dictionary, Resource, RESOURCE);

	resource->attributes = OTLP_ARRAY(dictionary, Otlp__KeyValue *, attributes->count);
	vec_for_each(attribute, attributes) {
		Otlp__KeyValue *pair = OTLP_NEW(dictionary, KeyValue, KEY_VALUE);

		pair->key = otlp_printable(dictionary, attribute->key);
		pair->value = otlp_value(dictionary, attribute->text, attribute->number);
		resource->attributes[resource->n_attributes++] = pair;
		request->bytes += ATTRIBUTE_BYTES + strlen(pair->key) +
				  (attribute->text ? strlen(pair->value->text) : 0);
	}
	return resource;
}

static void begin_resource(struct request *request, const struct resource *resource)
{
	struct otlp_dictionary *dictionary = &request->dictionary;
	Otlp__ResourceProfiles *message = OTLP_NEW(dictionary, ResourceProfiles, RESOURCE_PROFILES);
	Otlp__ScopeProfiles *scope = OTLP_NEW(dictionary, ScopeProfiles, SCOPE_PROFILES);

	end_resource(request);
	scope->scope = OTLP_NEW(dictionary, Scope, SCOPE);
	scope->scope->name = "offcpu";
	scope->scope->version = OFFCPU_VERSION;
	message->resource = resource_message(request, &resource->attributes);
	message->scopes = OTLP_ARRAY(dictionary, Otlp__ScopeProfiles *, 1);
	message->scopes[message->n_scopes++] = scope;
	vec_push(&request->resources, message);
	request->resource = resource;
}

static int by_total(const void *left, const void *right)
{
	const struct timed_value *a = left, *b = right;

	return COMPARE(a->total, b->total) ?: COMPARE(a->unix_ns, b->unix_ns) ?: COMPARE(a->ns, b->ns);
}

/* Reorders the values. */
static void add_samples(struct request *request, Otlp__Profile *profile, struct timed_value *values,
			size_t count, bool joins_values)
{
	struct otlp_dictionary *dictionary = &request->dictionary;
	int64_t *ns = OTLP_ARRAY(dictionary, int64_t, count);
	uint64_t *unix_ns = OTLP_ARRAY(dictionary, uint64_t, count);
	Otlp__Sample *sample = NULL;

	qsort(values, count, sizeof(*values), by_total);
	profile->samples = OTLP_ARRAY(dictionary, Otlp__Sample *, count);
	for (size_t i = 0; i < count; i++) {
		if (!sample || !joins_values || values[i].total != values[i - 1].total) {
			sample = OTLP_ARRAY(dictionary, Otlp__Sample, 1);
			*sample = *template_of(request, values[i].total);
			sample->values = &ns[i];
			sample->unix_ns = &unix_ns[i];
			profile->samples[profile->n_samples++] = sample;
		}
		ns[i] = (int64_t)values[i].ns;
		unix_ns[i] = values[i].unix_ns;
		sample->n_unix_ns = ++sample->n_values;
	}
}

/* From its content, so that a server can recognise one that was sent twice. */
static ProtobufCBinaryData profile_id(struct request *request, const struct timed_value *values,
				      size_t count)
{
	uint64_t *id = OTLP_ARRAY(&request->dictionary, uint64_t, 2);

	id[0] = request->resource->recording_id;
	id[1] = hash_bytes(id[0], values, count * sizeof(*values)) | 1;
	return (ProtobufCBinaryData){ .data = (uint8_t *)id, .len = 2 * sizeof(*id) };
}

/* Of as many values from `first` on as belong together and fit. Returns where they end. */
static struct timed_value *add_profile(struct request *request, struct timed_value *first)
{
	const struct process_profiles *profiles = request->profiles;
	const struct stack_total *total = &profiles->totals.items[first->total];
	const struct resource *resource = &profiles->resources.items[total->resource];
	struct timed_value *end = first, *all = profiles->values.items;
	struct otlp_dictionary *dictionary = &request->dictionary;
	Otlp__Profile *profile = OTLP_NEW(dictionary, Profile, PROFILE);
	bool goes_on;

	if (!request->resource || resource != request->resource)
		begin_resource(request, resource);
	request->bytes += PROFILE_BYTES;
	do {
		template_of(request, end++->total);
		request->bytes += SAMPLE_BYTES;
		goes_on = end < all + profiles->values.count && end->profile == first->profile;
	} while (goes_on && end - first < PROFILE_SAMPLES_MOST && !is_full(request));

	bool is_sequel = first > all && first[-1].profile == first->profile;

	profile->start_unix_ns = is_sequel ? first->unix_ns : resource->start_unix_ns;
	profile->duration_ns =
		(goes_on ? MAX(end->unix_ns, end[-1].unix_ns + 1) : resource->end_unix_ns) -
		profile->start_unix_ns;
	profile->id = profile_id(request, first, end - first);
	profile->sample_type = OTLP_NEW(dictionary, ValueType, VALUE_TYPE);
	profile->sample_type->type = otlp_dictionary_text(dictionary, types[total->type].name);
	profile->sample_type->unit = otlp_dictionary_text(dictionary, "nanoseconds");
	if (!types[total->type].joins_values) {
		profile->period_type = profile->sample_type;
		profile->period = 1;
	}
	add_samples(request, profile, first, end - first, types[total->type].joins_values);
	vec_push(&request->its_profiles, profile);
	return end;
}

/* From value `next` on. Returns the first that is left. */
static size_t make_request(struct request request, size_t next)
{
	const struct process_profiles *profiles = request.profiles;
	Otlp__Request message = OTLP__REQUEST__INIT;

	otlp_dictionary_init(&request.dictionary, request.labels);
	while (next < profiles->values.count && !(request.resource && is_full(&request)))
		next = add_profile(&request, &profiles->values.items[next]) -
		       profiles->values.items;
	end_resource(&request);
	message.n_resources = request.resources.count;
	message.resources = request.resources.items;
	message.dictionary = otlp_dictionary_message(&request.dictionary);

	AUTO_FREE uint8_t *body = xcalloc(otlp__request__get_packed_size(&message), 1);

	request.sink->take(request.sink->context, "", body, otlp__request__pack(&message, body));
	otlp_dictionary_deinit(&request.dictionary);
	vec_deinit(&request.resources);
	map_deinit(&request.templates);
	return next;
}

struct error *otlp_requests(struct export_job *job, const struct request_sink *sink)
{
	CLEANUP(process_profiles_deinit) struct process_profiles profiles = { 0 };
	struct request blank = { .profiles = &profiles, .sink = sink, .labels = &job->labels };

	TRY(process_profiles_load(&profiles, job, true));
	for (size_t next = 0; next < profiles.values.count;)
		next = make_request(blank, next);
	return NULL;
}

static void write_body(void *out, const char *query, const void *body, size_t size)
{
	(void)query;
	fwrite(body, 1, size, out);
}

struct error *export_otlp(struct export_job *job)
{
	CLEANUP(process_profiles_deinit) struct process_profiles profiles = { 0 };
	struct request_sink sink = { .context = job->out,
				     .most_bytes = SIZE_MAX,
				     .take = write_body };

	TRY(process_profiles_load(&profiles, job, true));
	make_request(
		(struct request){ .profiles = &profiles, .sink = &sink, .labels = &job->labels },
		0);
	return NULL;
}

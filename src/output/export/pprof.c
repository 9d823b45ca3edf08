/* pprof's protocol buffer. Messages that follow each other read as one, so each item is written as
 * a Profile of its own when it is first needed, and the whole is never in memory. */
#include "output/export/export.h"

#include "output/export/export_samples.h"
#include "output/export/export_threads.h"
#include "output/export/module_layout.h"
#include "output/export/string_table.h"
#include "pprof.pb-c.h"

enum {
	VALUE_WALL,
	VALUE_CPU,
	VALUE_BLOCKED,
	VALUE_RUNNABLE,
	VALUE_FIRST_COUNTER,
	VALUES_MAX =
		VALUE_FIRST_COUNTER + COUNTERS_MAX + 1, /* the sampled event follows the counters */
	LABELS_MAX = 7,
};

/* Without padding: it is hashed and compared as bytes. */
struct total_key {
	thread_index thread;
	string_id comm;
	object_id object;
	stack_id stack;
	uint16_t state, reason;
};

struct total {
	struct total_key key;
	int64_t values[VALUES_MAX];
	int64_t periods;
};

struct pprof {
	FILE *out;
	const struct recording *recording;
	struct labels *labels;
	string_id sampled_event;
	VEC(struct total) totals;
	struct map total_index;
	struct string_table strings;
	struct module_place *layout;
	struct map mappings;  /* module -> id */
	struct map functions; /* name and file -> id */
	struct map locations; /* see location_of() -> id */
	struct map inline_chains;
	VEC(uint64_t) location_ids;
	VEC(uint8_t) packed;
};

static struct total *total_of(struct pprof *pprof, const struct total_key *key)
{
	uint64_t hash = hash_bytes(0, key, sizeof(*key));

	for (uint64_t found; (found = map_get(&pprof->total_index, hash)); hash++)
		if (!memcmp(&pprof->totals.items[found - 1].key, key, sizeof(*key)))
			return &pprof->totals.items[found - 1];

	struct total *total = vec_add(&pprof->totals);

	total->key = *key;
	map_put(&pprof->total_index, hash, pprof->totals.count);
	return total;
}

static void accumulate(int64_t *value, uint64_t increase)
{
	if (__builtin_add_overflow(*value, increase, value))
		*value = INT64_MAX;
}

static void take_sample(void *context, const struct sample *sample)
{
	static const int value_of_state[STATE_COUNT] = {
		[STATE_ON_CPU] = VALUE_CPU,
		[STATE_RUNNABLE] = VALUE_RUNNABLE,
		[STATE_BLOCKED] = VALUE_BLOCKED,
	};
	struct pprof *pprof = context;
	struct total_key key = {
		.thread = sample->thread,
		.comm = sample->comm,
		.object = sample->state == STATE_BLOCKED ? sample->object : 0,
		.stack = sample->stack,
		.state = sample->state,
		.reason = sample->reason,
	};
	struct total *total = total_of(pprof, &key);
	int64_t *values = total->values;

	accumulate(&total->periods, sample->period);
	accumulate(&values[VALUE_WALL], sample->weight_ns);
	accumulate(&values[value_of_state[sample->state]], sample->weight_ns);
	for (uint32_t i = 0; sample->counters && i < pprof->recording->counter_count; i++)
		accumulate(&values[VALUE_FIRST_COUNTER + i], sample->counters[i]);
}

static void take_wait(void *context, const struct wait_event *wait)
{
	struct sample parts[WAIT_PARTS_MAX];

	for (size_t i = 0, count = wait_event_parts(wait, parts); i < count; i++)
		take_sample(context, &parts[i]);
}

static void write_part(struct pprof *pprof, const Pprof__Profile *part)
{
	vec_reserve(&pprof->packed, pprof__profile__get_packed_size(part));
	fwrite(pprof->packed.items, 1, pprof__profile__pack(part, pprof->packed.items), pprof->out);
}

#define WRITE_ITEM(pprof, field, item)                                                             \
	do {                                                                                       \
		Pprof__Profile part_ = PPROF__PROFILE__INIT;                                       \
		__auto_type item_ = (item);                                                        \
		part_.n_##field = 1;                                                               \
		part_.field = &item_;                                                              \
		write_part(pprof, &part_);                                                         \
	} while (0)

static uint32_t text(struct pprof *pprof, const char *string)
{
	return string_table_add(&pprof->strings, string);
}

static uint32_t recorded_text(struct pprof *pprof, string_id id)
{
	return text(pprof, catalog_string(pprof->recording->catalog, id));
}

static uint64_t mapping_of(struct pprof *pprof, module_id id)
{
	if (map_get(&pprof->mappings, id))
		return map_get(&pprof->mappings, id);

	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = pprof->mappings.count + 1;
	if (id) {
		const struct module *module = catalog_module(pprof->recording->catalog, id);

		mapping.memory_start = pprof->layout[id].start;
		mapping.memory_limit = pprof->layout[id].start + pprof->layout[id].size;
		mapping.filename = recorded_text(pprof, module->path);
		mapping.build_id = recorded_text(pprof, module->build_id);
	} else {
		mapping.filename = text(pprof, "[kernel]");
	}
	/* Otherwise pprof would look for the binary, and name the frames anew. */
	mapping.has_functions = mapping.has_filenames = true;
	mapping.has_line_numbers = mapping.has_inline_frames = true;
	WRITE_ITEM(pprof, mapping, &mapping);
	map_put(&pprof->mappings, id, mapping.id);
	return mapping.id;
}

static uint64_t function_of(struct pprof *pprof, frame_id id)
{
	const struct catalog *catalog = pprof->recording->catalog;
	Pprof__Function function = PPROF__FUNCTION__INIT;

	/* With a system_name beside it, pprof would shorten C++ names. */
	function.name = text(pprof, labels_frame(pprof->labels, id));
	function.filename = recorded_text(pprof, catalog_frame(catalog, id)->file);

	uint64_t key = (uint64_t)function.name << 32 | function.filename;

	function.id = map_get(&pprof->functions, key);
	if (!function.id) {
		function.id = pprof->functions.count + 1;
		map_put(&pprof->functions, key, function.id);
		WRITE_ITEM(pprof, function, &function);
	}
	return function.id;
}

static void write_location(struct pprof *pprof, uint64_t id, stack_id stack, size_t frame_count)
{
	const struct catalog *catalog = pprof->recording->catalog;
	const struct frame *innermost = catalog_frame(catalog, catalog_stack(catalog, stack).frame);
	AUTO_FREE Pprof__Line *lines = xcalloc(frame_count, sizeof(*lines));
	AUTO_FREE Pprof__Line **pointers = xcalloc(frame_count, sizeof(Pprof__Line *));
	Pprof__Location location = PPROF__LOCATION__INIT;

	for (size_t i = 0; i < frame_count; i++) {
		struct stack top = catalog_stack(catalog, stack);

		pprof__line__init(&lines[i]);
		lines[i].function_id = function_of(pprof, top.frame);
		lines[i].line = catalog_frame(catalog, top.frame)->line;
		pointers[i] = &lines[i];
		stack = top.caller;
	}
	location.id = id;
	location.address = module_layout_address(pprof->layout, innermost);
	if (location.address || innermost->kind == FRAME_KERNEL)
		location.mapping_id = mapping_of(pprof, location.address ? innermost->module : 0);
	location.n_line = frame_count;
	location.line = pointers;
	WRITE_ITEM(pprof, location, &location);
}

/* A location is the innermost frame with those that it is inlined into. Takes them off *stack. */
static uint64_t location_of(struct pprof *pprof, stack_id *stack)
{
	const struct catalog *catalog = pprof->recording->catalog;
	stack_id first = *stack;
	uint64_t chain = 0, key = 0;
	size_t frame_count = 0;

	for (bool inlined = true; inlined && *stack; frame_count++) {
		struct stack top = catalog_stack(catalog, *stack);

		key = chain << 32 | top.frame;
		inlined = catalog_frame(catalog, top.frame)->inlined;
		if (inlined && !map_get(&pprof->inline_chains, key))
			map_put(&pprof->inline_chains, key, pprof->inline_chains.count + 1);
		chain = inlined ? map_get(&pprof->inline_chains, key) : 0;
		*stack = top.caller;
	}
	if (!map_get(&pprof->locations, key)) {
		map_put(&pprof->locations, key, pprof->locations.count + 1);
		write_location(pprof, pprof->locations.count, first, frame_count);
	}
	return map_get(&pprof->locations, key);
}

struct sample_labels {
	Pprof__Label items[LABELS_MAX], *pointers[LABELS_MAX];
	size_t count;
};

static void add_label(struct sample_labels *labels, uint32_t key, uint32_t string, uint32_t number)
{
	Pprof__Label *label = &labels->items[labels->count];

	if (!string && !number)
		return;
	pprof__label__init(label);
	label->key = key;
	label->str = string;
	label->num = number;
	labels->pointers[labels->count++] = label;
}

static void fill_labels(struct pprof *pprof, const struct total_key *key,
			struct sample_labels *labels)
{
	const struct thread *thread = &pprof->recording->threads.items[key->thread];
	const struct source *source = &pprof->recording->sources.items[thread->source];

	add_label(labels, text(pprof, "thread"), recorded_text(pprof, key->comm), 0);
	add_label(labels, text(pprof, "state"), text(pprof, state_name(key->state)), 0);
	add_label(labels, text(pprof, "reason"), text(pprof, reason_name(key->reason)), 0);
	add_label(labels, text(pprof, "object"),
		  text(pprof, catalog_object_text(pprof->recording->catalog, key->object)), 0);
	add_label(labels, text(pprof, "host"), recorded_text(pprof, source->info.host), 0);
	add_label(labels, text(pprof, "pid"), 0, thread->pid);
	add_label(labels, text(pprof, "tid"), 0, thread->tid);
}

static void write_sample(struct pprof *pprof, struct total *total)
{
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	struct sample_labels labels = { 0 };

	pprof->location_ids.count = 0;
	for (stack_id stack = total->key.stack; stack;)
		vec_push(&pprof->location_ids, location_of(pprof, &stack));
	fill_labels(pprof, &total->key, &labels);
	sample.n_location_id = pprof->location_ids.count;
	sample.location_id = pprof->location_ids.items;
	sample.n_value = VALUE_FIRST_COUNTER + pprof->recording->counter_count;
	if (pprof->sampled_event) {
		if (thread_samples_event(pprof->recording, total->key.thread, pprof->sampled_event))
			total->values[sample.n_value] = total->periods;
		sample.n_value++;
	}
	sample.value = total->values;
	sample.n_label = labels.count;
	sample.label = labels.pointers;
	WRITE_ITEM(pprof, sample, &sample);
}

static Pprof__ValueType value_type(struct pprof *pprof, const char *name, const char *unit)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	type.type = text(pprof, name);
	type.unit = text(pprof, unit);
	return type;
}

static void write_sample_type(struct pprof *pprof, const char *name, const char *unit)
{
	Pprof__ValueType type = value_type(pprof, name, unit);

	WRITE_ITEM(pprof, sample_type, &type);
}

static void write_header(struct pprof *pprof)
{
	static const char *const times[VALUE_FIRST_COUNTER] = { "wall", "cpu", "blocked",
								"runnable" };
	const struct recording *recording = pprof->recording;
	Pprof__ValueType wall = value_type(pprof, times[VALUE_WALL], "nanoseconds");
	Pprof__Profile header = PPROF__PROFILE__INIT;
	AUTO_FREE char *title = export_title(recording);
	int64_t comment = text(pprof, title);

	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		write_sample_type(pprof, times[i], "nanoseconds");
	for (uint32_t i = 0; i < recording->counter_count; i++)
		write_sample_type(pprof, catalog_string(recording->catalog, recording->counters[i]),
				  "count");
	if (pprof->sampled_event)
		write_sample_type(pprof, catalog_string(recording->catalog, pprof->sampled_event),
				  "count");
	header.time_nanos = (int64_t)recording->start_unix_ns;
	header.duration_nanos = (int64_t)recording->recorded_ns;
	header.default_sample_type = wall.type;
	header.period_type = &wall;
	header.period = 1;
	header.n_comment = 1;
	header.comment = &comment;
	write_part(pprof, &header);
}

/* pprof takes the first mapping for the program, so that must not be a library. */
static void write_main_mapping(struct pprof *pprof)
{
	const struct catalog *catalog = pprof->recording->catalog;
	AUTO_FREE uint64_t *weights = xcalloc(catalog_counts(catalog).modules, sizeof(*weights));
	module_id heaviest = 0;

	vec_for_each(total, &pprof->totals) {
		for (stack_id id = total->key.stack; id; id = catalog_stack(catalog, id).caller) {
			const struct frame *frame =
				catalog_frame(catalog, catalog_stack(catalog, id).frame);

			if (module_layout_address(pprof->layout, frame))
				weights[frame->module] += total->values[VALUE_WALL];
		}
	}
	for (module_id id = 1; id < catalog_counts(catalog).modules; id++) {
		const char *path = catalog_string(catalog, catalog_module(catalog, id)->path);

		if (weights[id] > weights[heaviest] && path[0] != '[' &&
		    !strstr(basename(path), ".so"))
			heaviest = id;
	}
	if (heaviest)
		mapping_of(pprof, heaviest);
}

static void pprof_deinit(struct pprof *pprof)
{
	vec_deinit(&pprof->totals);
	map_deinit(&pprof->total_index);
	string_table_deinit(&pprof->strings);
	free(pprof->layout);
	map_deinit(&pprof->mappings);
	map_deinit(&pprof->functions);
	map_deinit(&pprof->locations);
	map_deinit(&pprof->inline_chains);
	vec_deinit(&pprof->location_ids);
	vec_deinit(&pprof->packed);
}

struct error *export_pprof(struct export_job *job)
{
	struct recording *recording = &job->timeline.recording;
	CLEANUP(pprof_deinit)
	struct pprof pprof = {
		.out = job->out,
		.recording = recording,
		.labels = &job->labels,
	};
	struct scan_visitor visitor = { &pprof, .wait = take_wait, .sample = take_sample };

	TRY(scan(job->input, &visitor, recording));
	pprof.layout = module_layout(recording->catalog);
	pprof.sampled_event = sampled_event(recording);
	text(&pprof, "");
	write_header(&pprof);
	write_main_mapping(&pprof);
	vec_for_each(total, &pprof.totals)
		write_sample(&pprof, total);
	vec_for_each(string, &pprof.strings.texts)
		WRITE_ITEM(&pprof, string_table, *string);
	return NULL;
}

#include "output/export/profiles/pprof_writer.h"

#include "pprof.pb-c.h"

static void write_part(struct pprof_writer *writer, const Pprof__Profile *part)
{
	vec_reserve(&writer->packed, pprof__profile__get_packed_size(part));
	fwrite(writer->packed.items, 1, pprof__profile__pack(part, writer->packed.items),
	       writer->out);
}

#define WRITE_ITEM(writer, field, item)                                                            \
	do {                                                                                       \
		Pprof__Profile part_ = PPROF__PROFILE__INIT;                                       \
		__auto_type item_ = (item);                                                        \
		part_.n_##field = 1;                                                               \
		part_.field = &item_;                                                              \
		write_part(writer, &part_);                                                        \
	} while (0)

static uint32_t text_of(struct pprof_writer *writer, const char *text)
{
	return string_table_add(&writer->code.strings, text);
}

static Pprof__ValueType value_type(struct pprof_writer *writer, const char *name, const char *unit)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	type.type = text_of(writer, name);
	type.unit = text_of(writer, unit);
	return type;
}

void pprof_write_sample_type(struct pprof_writer *writer, const char *name, const char *unit)
{
	Pprof__ValueType type = value_type(writer, name, unit);

	WRITE_ITEM(writer, sample_type, &type);
}

void pprof_write_comment(struct pprof_writer *writer, const char *text)
{
	WRITE_ITEM(writer, comment, (int64_t)text_of(writer, text));
}

void pprof_writer_init(struct pprof_writer *writer, FILE *out, struct labels *labels,
		       uint64_t start_unix_ns, uint64_t duration_ns)
{
	static const char *const times[PPROF_TIME_COUNT] = {
		[PPROF_WALL] = "wall",
		[PPROF_CPU] = "cpu",
		[PPROF_BLOCKED] = "blocked",
		[PPROF_RUNNABLE] = "runnable",
	};
	Pprof__Profile header = PPROF__PROFILE__INIT;

	*writer = (struct pprof_writer){ .out = out };
	code_tables_init(&writer->code, labels);
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		pprof_write_sample_type(writer, times[i], "nanoseconds");

	Pprof__ValueType wall = value_type(writer, times[PPROF_WALL], "nanoseconds");

	header.time_nanos = (int64_t)start_unix_ns;
	header.duration_nanos = (int64_t)duration_ns;
	header.default_sample_type = wall.type;
	header.period_type = &wall;
	header.period = 1;
	write_part(writer, &header);
}

void pprof_add_label(struct pprof_writer *writer, const char *key, const char *text,
		     uint32_t number)
{
	if (!text[0] && !number)
		return;

	struct pprof_label *label = vec_add(&writer->labels);

	label->key = text_of(writer, key);
	label->text = text_of(writer, text);
	label->number = number;
}

void pprof_write_sample(struct pprof_writer *writer, stack_id stack, int64_t *values, size_t count)
{
	AUTO_FREE Pprof__Label *labels = xcalloc(writer->labels.count, sizeof(*labels));
	AUTO_FREE Pprof__Label **pointers = xcalloc(writer->labels.count, sizeof(Pprof__Label *));
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	vec_for_each(from, &writer->labels) {
		Pprof__Label *label = &labels[sample.n_label];

		pprof__label__init(label);
		label->key = from->key;
		label->str = from->text;
		label->num = from->number;
		pointers[sample.n_label++] = label;
	}
	writer->labels.count = writer->locations.count = 0;
	while (stack)
		vec_push(&writer->locations, code_tables_location(&writer->code, &stack));
	sample.label = pointers;
	sample.n_location_id = writer->locations.count;
	sample.location_id = writer->locations.items;
	sample.n_value = count;
	sample.value = values;
	WRITE_ITEM(writer, sample, &sample);
}

static void write_mapping(struct pprof_writer *writer, const struct code_mapping *from)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = from - writer->code.mappings.items + 1;
	mapping.memory_start = from->start;
	mapping.memory_limit = from->end;
	mapping.filename = from->path;
	mapping.build_id = from->build_id;
	/* Otherwise pprof would look for the binary, and name the frames anew. */
	mapping.has_functions = mapping.has_filenames = true;
	mapping.has_line_numbers = mapping.has_inline_frames = true;
	WRITE_ITEM(writer, mapping, &mapping);
}

static void write_function(struct pprof_writer *writer, const struct code_function *from)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.id = from - writer->code.functions.items + 1;
	/* With a system_name beside it, pprof would shorten C++ names. */
	function.name = from->name;
	function.filename = from->file;
	WRITE_ITEM(writer, function, &function);
}

static void write_location(struct pprof_writer *writer, const struct code_location *from)
{
	AUTO_FREE Pprof__Line *lines = xcalloc(from->line_count, sizeof(*lines));
	AUTO_FREE Pprof__Line **pointers = xcalloc(from->line_count, sizeof(Pprof__Line *));
	Pprof__Location location = PPROF__LOCATION__INIT;

	for (uint32_t i = 0; i < from->line_count; i++) {
		const struct code_line *line = &writer->code.lines.items[from->first_line + i];

		pprof__line__init(&lines[i]);
		lines[i].function_id = line->function;
		lines[i].line = line->line;
		pointers[i] = &lines[i];
	}
	location.id = from - writer->code.locations.items + 1;
	location.address = from->address;
	location.mapping_id = from->mapping;
	location.n_line = from->line_count;
	location.line = pointers;
	WRITE_ITEM(writer, location, &location);
}

void pprof_writer_finish(struct pprof_writer *writer)
{
	vec_for_each(mapping, &writer->code.mappings)
		write_mapping(writer, mapping);
	vec_for_each(function, &writer->code.functions)
		write_function(writer, function);
	vec_for_each(location, &writer->code.locations)
		write_location(writer, location);
	vec_for_each(text, &writer->code.strings.texts)
		WRITE_ITEM(writer, string_table, *text);
	code_tables_deinit(&writer->code);
	vec_deinit(&writer->labels);
	vec_deinit(&writer->locations);
	vec_deinit(&writer->packed);
}

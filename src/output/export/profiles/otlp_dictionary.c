#include "output/export/profiles/otlp_dictionary.h"

void *otlp_allocate(struct otlp_dictionary *dictionary, size_t size)
{
	void *memory = xcalloc(size, 1);

	vec_push(&dictionary->allocations, memory);
	return memory;
}

void otlp_dictionary_init(struct otlp_dictionary *dictionary, struct labels *labels)
{
	*dictionary = (struct otlp_dictionary){ 0 };
	code_tables_init(&dictionary->code, labels);
	vec_push(&dictionary->attributes, OTLP_NEW(dictionary, Attribute, ATTRIBUTE));
	vec_push(&dictionary->stacks, OTLP_NEW(dictionary, Stack, STACK));
}

void otlp_dictionary_deinit(struct otlp_dictionary *dictionary)
{
	vec_for_each(memory, &dictionary->allocations)
		free(*memory);
	vec_deinit(&dictionary->allocations);
	code_tables_deinit(&dictionary->code);
	string_table_deinit(&dictionary->values);
	vec_deinit(&dictionary->attributes);
	key_index_deinit(&dictionary->attribute_numbers);
	vec_deinit(&dictionary->stacks);
	map_deinit(&dictionary->stack_numbers);
}

char *otlp_printable(struct otlp_dictionary *dictionary, const char *text)
{
	uint32_t index = string_table_add(&dictionary->values, text);

	return dictionary->values.texts.items[index];
}

Otlp__Value *otlp_value(struct otlp_dictionary *dictionary, const char *text, int64_t number)
{
	Otlp__Value *value = OTLP_NEW(dictionary, Value, VALUE);

	value->kind_case = text ? OTLP__VALUE__KIND_TEXT : OTLP__VALUE__KIND_NUMBER;
	if (text)
		value->text = otlp_printable(dictionary, text);
	else
		value->number = number;
	return value;
}

int32_t otlp_dictionary_text(struct otlp_dictionary *dictionary, const char *text)
{
	return (int32_t)string_table_add(&dictionary->code.strings, text);
}

int32_t otlp_dictionary_attribute(struct otlp_dictionary *dictionary, const char *key,
				  const char *text, int64_t number)
{
	int32_t key_index = otlp_dictionary_text(dictionary, key);
	uint64_t value = text ? string_table_add(&dictionary->values, text) : (uint64_t)number;
	size_t index = 1 + key_index_number(&dictionary->attribute_numbers,
					    key_of_two(key_index, !text), value);

	if (index == dictionary->attributes.count) {
		Otlp__Attribute *attribute = OTLP_NEW(dictionary, Attribute, ATTRIBUTE);

		attribute->key = key_index;
		attribute->value = otlp_value(dictionary, text, number);
		vec_push(&dictionary->attributes, attribute);
	}
	return (int32_t)index;
}

int32_t otlp_dictionary_stack(struct otlp_dictionary *dictionary, stack_id id)
{
	if (map_get(&dictionary->stack_numbers, id))
		return (int32_t)map_get(&dictionary->stack_numbers, id);

	Otlp__Stack *stack = OTLP_NEW(dictionary, Stack, STACK);
	VEC(int32_t) locations = { 0 };

	for (stack_id rest = id; rest;)
		vec_push(&locations, (int32_t)code_tables_location(&dictionary->code, &rest));
	vec_push(&dictionary->allocations, locations.items);
	stack->locations = locations.items;
	stack->n_locations = locations.count;
	dictionary->stack_bytes += 8 + 3 * stack->n_locations;
	map_put(&dictionary->stack_numbers, id, dictionary->stacks.count);
	vec_push(&dictionary->stacks, stack);
	return (int32_t)dictionary->stacks.count - 1;
}

size_t otlp_dictionary_bytes(const struct otlp_dictionary *dictionary)
{
	return code_tables_bytes(&dictionary->code) + dictionary->values.bytes +
	       24 * dictionary->attributes.count + dictionary->stack_bytes;
}

/* Returns the length of the list, which has the one attribute unless its text is empty. */
static size_t list_attribute(struct otlp_dictionary *dictionary, int32_t **list, const char *key,
			     const char *text)
{
	if (!text || !text[0])
		return 0;
	*list = OTLP_ARRAY(dictionary, int32_t, 1);
	**list = otlp_dictionary_attribute(dictionary, key, text, 0);
	return 1;
}

static Otlp__Mapping *mapping_message(struct otlp_dictionary *dictionary,
				      const struct code_mapping *from)
{
	Otlp__Mapping *mapping = OTLP_NEW(dictionary, Mapping, MAPPING);

	mapping->start = from->start;
	mapping->end = from->end;
	mapping->path = (int32_t)from->path;
	mapping->n_attributes =
		list_attribute(dictionary, &mapping->attributes, "process.executable.build_id.gnu",
			       dictionary->code.strings.texts.items[from->build_id]);
	return mapping;
}

static Otlp__Function *function_message(struct otlp_dictionary *dictionary,
					const struct code_function *from)
{
	Otlp__Function *function = OTLP_NEW(dictionary, Function, FUNCTION);

	function->name = (int32_t)from->name;
	function->file = (int32_t)from->file;
	return function;
}

/* In the words of OpenTelemetry's conventions; NULL where they have none. */
static const char *frame_type(const struct frame *frame)
{
	static const char *const managed[RUNTIME_COUNT] = {
		[RUNTIME_JVM] = "jvm",        [RUNTIME_V8] = "v8js",
		[RUNTIME_PYTHON] = "cpython", [RUNTIME_DOTNET] = "dotnet",
		[RUNTIME_ERLANG] = "beam",
	};

	if (frame->kind == FRAME_MANAGED || frame->kind == FRAME_JIT)
		return managed[frame->traits.runtime];
	return frame->kind == FRAME_KERNEL ? "kernel" : frame->kind == FRAME_USER ? "native" : NULL;
}

static Otlp__Location *location_message(struct otlp_dictionary *dictionary,
					const struct code_location *from)
{
	const struct catalog *catalog = dictionary->code.labels->recording->catalog;
	Otlp__Location *location = OTLP_NEW(dictionary, Location, LOCATION);

	location->mapping = (int32_t)from->mapping;
	location->address = from->address;
	location->n_lines = from->line_count;
	location->lines = OTLP_ARRAY(dictionary, Otlp__Line *, from->line_count);
	for (uint32_t i = 0; i < from->line_count; i++) {
		const struct code_line *line = &dictionary->code.lines.items[from->first_line + i];

		location->lines[i] = OTLP_NEW(dictionary, Line, LINE);
		location->lines[i]->function = (int32_t)line->function;
		location->lines[i]->line = line->line;
	}
	location->n_attributes =
		list_attribute(dictionary, &location->attributes, "profile.frame.type",
			       frame_type(catalog_frame(catalog, from->frame)));
	return location;
}

/* Some decoders insist on ids of full length. */
static void add_empty_link(struct otlp_dictionary *dictionary, Otlp__Dictionary *message)
{
	static uint8_t zeros[16];
	Otlp__Link *link = OTLP_NEW(dictionary, Link, LINK);

	link->trace_id = (ProtobufCBinaryData){ .data = zeros, .len = 16 };
	link->span_id = (ProtobufCBinaryData){ .data = zeros, .len = 8 };
	message->links = OTLP_ARRAY(dictionary, Otlp__Link *, 1);
	message->links[message->n_links++] = link;
}

/* One of the code tables, after its empty entry. */
#define FILL_TABLE(dictionary, message, table, Type, TYPE, message_of)                             \
	do {                                                                                       \
		(message)->table = OTLP_ARRAY(dictionary, Otlp__##Type *,                          \
					      (dictionary)->code.table.count + 1);                 \
		(message)->table[(message)->n_##table++] = OTLP_NEW(dictionary, Type, TYPE);       \
		vec_for_each(item, &(dictionary)->code.table)                                      \
			(message)->table[(message)->n_##table++] = message_of(dictionary, item);   \
	} while (0)

Otlp__Dictionary *otlp_dictionary_message(struct otlp_dictionary *dictionary)
{
	Otlp__Dictionary *message = OTLP_NEW(dictionary, Dictionary, DICTIONARY);

	FILL_TABLE(dictionary, message, mappings, Mapping, MAPPING, mapping_message);
	FILL_TABLE(dictionary, message, functions, Function, FUNCTION, function_message);
	FILL_TABLE(dictionary, message, locations, Location, LOCATION, location_message);
	add_empty_link(dictionary, message);
	message->n_strings = dictionary->code.strings.texts.count;
	message->strings = dictionary->code.strings.texts.items;
	message->n_attributes = dictionary->attributes.count;
	message->attributes = dictionary->attributes.items;
	message->n_stacks = dictionary->stacks.count;
	message->stacks = dictionary->stacks.items;
	return message;
}

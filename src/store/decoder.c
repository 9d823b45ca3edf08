#include "store/decoder.h"

#include <stdarg.h>
#include <stdio.h>

#include "store/format1.h"
#include "store/last_waits.h"
#include "store/schema.h"

typedef VEC(uint32_t) id_vec; /* the catalog's id, by the file's less 1 */

struct decoder {
	struct catalog *catalog;
	bool is_format1;
	struct format1 format1;
	uint8_t value_counts[TAG_FIRST_RECORD + RECORD_TYPE_COUNT];
	/* Once it is set, reading goes on with zeros to the end of the entry. */
	char problem[128];
	char text[STRING_BYTES_LIMIT + 1];
	/* The rest is forgotten at a restart. */
	id_vec ids[FIELD_KIND_COUNT];
	VEC(uint16_t) stack_depths;
	VEC(struct task) tasks;
	struct last_waits last_waits;
	uint64_t last_instant_ns;
	size_t definition_count;
};

struct decoder *decoder_create(struct catalog *catalog, uint32_t version)
{
	struct decoder *decoder = xcalloc(1, sizeof(*decoder));

	decoder->catalog = decoder->format1.catalog = catalog;
	decoder->is_format1 = version == 1;
	for (size_t tag = 0; tag < ARRAY_SIZE(decoder->value_counts); tag++)
		decoder->value_counts[tag] = schema_value_count(schema_of_tag(tag));
	return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
	if (!decoder)
		return;
	decoder_restart(decoder);
	format1_deinit(&decoder->format1);
	free(decoder);
}

void decoder_restart(struct decoder *decoder)
{
	for (int kind = 0; kind < FIELD_KIND_COUNT; kind++)
		vec_deinit(&decoder->ids[kind]);
	vec_deinit(&decoder->stack_depths);
	vec_deinit(&decoder->tasks);
	last_waits_deinit(&decoder->last_waits);
	decoder->last_instant_ns = 0;
	decoder->definition_count = 0;
}

const char *decoder_problem(const struct decoder *decoder)
{
	return decoder->problem;
}

__attribute__((cold, format(printf, 2, 3))) static void refuse(struct decoder *decoder,
							       const char *format, ...)
{
	va_list arguments;

	if (decoder->problem[0])
		return;
	va_start(arguments, format);
	vsnprintf(decoder->problem, sizeof(decoder->problem), format, arguments);
	va_end(arguments);
}

static inline uint64_t at_most(struct decoder *decoder, uint64_t value, uint64_t most,
			       const char *name)
{
	if (value <= most)
		return value;
	refuse(decoder, "%s is out of range", name);
	return 0;
}

static inline uint32_t look_up(struct decoder *decoder, enum field_kind kind, uint64_t file_id)
{
	const id_vec *ids = &decoder->ids[kind];

	if (file_id > ids->count) {
		refuse(decoder, "a name, frame, stack or object is used but not defined");
		return 0;
	}
	return file_id ? ids->items[file_id - 1] : 0;
}

static struct task look_up_task(struct decoder *decoder, uint64_t file_id)
{
	if (file_id > decoder->tasks.count)
		refuse(decoder, "a task is used but not defined");
	else if (file_id)
		return decoder->tasks.items[file_id - 1];
	return (struct task){ 0 };
}

static const char cut_number[] = "an entry ends in the middle of a number";

static inline void get_values(struct decoder *decoder, struct cursor body, uint64_t *values,
			      unsigned count)
{
	if (!wire_get_values(body, values, count))
		refuse(decoder, "%s", cut_number);
}

static inline uint64_t true_value(struct decoder *decoder, const struct field *field,
				  uint64_t stored)
{
	if (field->kind == FIELD_OBJECT && decoder->is_format1)
		return format1_convert_object(&decoder->format1,
					      look_up(decoder, FIELD_STRING, stored));
	if (field->kind >= FIELD_STRING)
		return look_up(decoder, field->kind, stored);
	if (field->kind == FIELD_INSTANT)
		stored = decoder->last_instant_ns += wire_unzigzag(stored);
	return at_most(decoder, stored, field->most, field->name);
}

static void get_by_schema(struct decoder *decoder, unsigned tag, struct cursor body, void *entry)
{
	const struct schema *schema = schema_of_tag(tag);
	uint64_t values[VALUES_MAX];
	const uint64_t *next = values;

	get_values(decoder, body, values, decoder->value_counts[tag]);
	for (const struct field *field = schema->fields; field < schema->end; field++) {
		for (size_t i = 0; i < field->count; i++)
			field_set(field, entry, i, true_value(decoder, field, *next++));
	}
}

static void define_string(struct decoder *decoder, struct cursor body)
{
	size_t length = body.end - body.at;

	if (length > STRING_BYTES_LIMIT) {
		refuse(decoder, "a name is longer than the limit of %d bytes", STRING_BYTES_LIMIT);
	} else if (!length || memchr(body.at, 0, length)) {
		refuse(decoder, "a name is empty or holds a zero byte");
	} else {
		memcpy(decoder->text, body.at, length);
		decoder->text[length] = '\0';
		vec_push(&decoder->ids[FIELD_STRING],
			 catalog_add_string(decoder->catalog, decoder->text));
	}
}

static void define_module(struct decoder *decoder, struct cursor body)
{
	struct module module = { 0 };

	get_by_schema(decoder, TAG_MODULE, body, &module);
	vec_push(&decoder->ids[FIELD_MODULE], catalog_add_module(decoder->catalog, &module));
}

static void define_frame(struct decoder *decoder, struct cursor body)
{
	struct frame_definition definition = { 0 };

	get_by_schema(decoder, TAG_FRAME, body, &definition);
	if (!definition.frame.name) {
		refuse(decoder, "a frame has no name");
		return;
	}

	frame_id next_new = catalog_counts(decoder->catalog).frames;
	frame_id id = catalog_add_frame(decoder->catalog, &definition.frame);

	if (decoder->is_format1 && id == next_new)
		format1_convert_frame(&decoder->format1, id);
	catalog_name_frame(decoder->catalog, id, definition.late_name);
	vec_push(&decoder->ids[FIELD_FRAME], id);
}

static void define_stack(struct decoder *decoder, struct cursor body)
{
	uint64_t values[STACK_VALUE_COUNT];

	get_values(decoder, body, values, STACK_VALUE_COUNT);

	id_vec *stacks = &decoder->ids[FIELD_STACK];
	size_t count = stacks->count;
	uint64_t distance = at_most(decoder, values[STACK_CALLER_DISTANCE], count, "a caller");
	stack_id caller = distance ? stacks->items[count - distance] : 0;
	unsigned depth = distance ? decoder->stack_depths.items[count - distance] + 1 : 1;
	frame_id frame = look_up(decoder, FIELD_FRAME, values[STACK_FRAME]);

	if (!frame) {
		refuse(decoder, "a stack has no frame");
	} else if (depth > STACK_DEPTH_LIMIT) {
		refuse(decoder, "a stack is deeper than the limit of %d frames", STACK_DEPTH_LIMIT);
	} else {
		vec_push(stacks, catalog_add_stack(decoder->catalog, caller, frame));
		vec_push(&decoder->stack_depths, depth);
	}
}

static void define_task(struct decoder *decoder, struct cursor body)
{
	get_by_schema(decoder, TAG_TASK, body, vec_add(&decoder->tasks));
}

static void define_object(struct decoder *decoder, struct cursor body)
{
	struct object object = { 0 };

	get_by_schema(decoder, TAG_OBJECT, body, &object);
	vec_push(&decoder->ids[FIELD_OBJECT], catalog_add_object(decoder->catalog, &object));
}

static void define(struct decoder *decoder, enum tag tag, struct cursor body)
{
	static void (*const definers[])(struct decoder *, struct cursor) = {
		[TAG_STRING] = define_string, [TAG_MODULE] = define_module,
		[TAG_FRAME] = define_frame,   [TAG_STACK] = define_stack,
		[TAG_TASK] = define_task,     [TAG_OBJECT] = define_object,
	};

	if (++decoder->definition_count > DEFINITIONS_LIMIT)
		refuse(decoder, "it has more than the limit of %d definitions", DEFINITIONS_LIMIT);
	else
		definers[tag](decoder, body);
}

/* Unsigned, so whatever wraps around here is refused with the anchors. */
static void advance_wait_times(struct record_wait *wait, const uint64_t *values)
{
	wait->start_ns = record_wait_end_ns(wait) + values[WAIT_ON_CPU_BETWEEN] +
			 values[WAIT_RUNNABLE_BETWEEN] + values[WAIT_BLOCKED_BETWEEN] +
			 values[WAIT_UNCOUNTED_BETWEEN];
	wait->totals = record_wait_end_totals(wait);
	wait->totals.ns[STATE_ON_CPU] += values[WAIT_ON_CPU_BETWEEN];
	wait->totals.ns[STATE_RUNNABLE] += values[WAIT_RUNNABLE_BETWEEN];
	wait->totals.ns[STATE_BLOCKED] += values[WAIT_BLOCKED_BETWEEN];
	wait->blocked_ns += wire_unzigzag(values[WAIT_BLOCKED_CHANGE]);
	wait->runnable_ns = values[WAIT_RUNNABLE];
}

static void get_wait(struct decoder *decoder, struct cursor body, struct record_wait *out)
{
	uint64_t values[WAIT_VALUE_COUNT];

	if (!wire_get_values_unrolled(body, values, WAIT_VALUE_COUNT))
		refuse(decoder, "%s", cut_number);

	thread_id thread = at_most(decoder, values[WAIT_THREAD], UINT32_MAX, "thread");
	struct record_wait *wait = last_waits_of(&decoder->last_waits, thread);

	wait->thread = thread;
	advance_wait_times(wait, values);
#pragma GCC unroll 32
	for (int i = 0; i < WAIT_VALUE_COUNT; i++) {
		const struct field *field = &wait_changes[i];

		if (values[i] && field->size)
			field_set(field, wait, 0, true_value(decoder, field, values[i] - 1));
	}
	if (values[WAIT_WAKER_TASK])
		wait->waker.task = look_up_task(decoder, values[WAIT_WAKER_TASK] - 1);
	if (values[WAIT_CPU_HOLDER])
		wait->cpu_holder = look_up_task(decoder, values[WAIT_CPU_HOLDER] - 1);
	*out = *wait;
}

static void get_record(struct decoder *decoder, struct cursor body, struct record *record)
{
	if (record->type == RECORD_WAIT) {
		get_wait(decoder, body, &record->wait);
		return;
	}
	get_by_schema(decoder, TAG_FIRST_RECORD + record->type, body, record);
	if (record->type == RECORD_THREAD_END)
		last_waits_forget(&decoder->last_waits, record->thread_end.thread);
	if (record->type == RECORD_FRAME_NAME)
		catalog_name_frame(decoder->catalog, record->frame_name.frame,
				   record->frame_name.name);
}

enum decoded decoder_next(struct decoder *decoder, struct cursor *cursor, struct record *record)
{
	enum decoded decoded = DECODED_UNKNOWN;
	uint64_t tag, size;

	if (!wire_get_varint(cursor, &tag) || !wire_get_varint(cursor, &size) ||
	    size > (size_t)(cursor->end - cursor->at)) {
		refuse(decoder, "an entry reaches past the end of its block");
		return DECODED_INVALID;
	}

	struct cursor body = { cursor->at, cursor->at + size };

	cursor->at = body.end;
	if (tag >= TAG_FIRST_RECORD && tag < TAG_FIRST_RECORD + RECORD_TYPE_COUNT) {
		record->type = tag - TAG_FIRST_RECORD;
		get_record(decoder, body, record);
		if (decoder->is_format1)
			format1_convert_record(&decoder->format1, record);
		decoded = DECODED_RECORD;
	} else if (tag >= TAG_STRING && tag <= TAG_OBJECT) {
		define(decoder, tag, body);
		decoded = DECODED_DEFINITION;
	} else if (!tag) {
		refuse(decoder, "an entry has no tag");
	}
	return decoder->problem[0] ? DECODED_INVALID : decoded;
}

#include "store/encoder.h"

#include "store/block.h"
#include "store/last_waits.h"
#include "store/schema.h"

enum {
	/* Small enough that compressing one keeps the recorder from its rings for only a moment. */
	BLOCK_TARGET_BYTES = 128 * 1024,
	/* Tasks are not in the catalog, so nothing else bounds their memory in a storm of forks. */
	TASKS_BEFORE_RESTART = 1 << 16,
};

/* What the file calls the catalog's ids of one kind. */
struct numbering {
	VEC(uint32_t) file_ids; /* 0 until defined */
	uint32_t count;
};

struct encoder {
	struct catalog *catalog;
	struct block_packer *packer;
	byte_vec content, *out;
	uint32_t flags;
	/* The rest is forgotten at a restart. */
	struct numbering numberings[FIELD_KIND_COUNT];
	VEC(uint16_t) stack_depths; /* by file id, less 1 */
	VEC(stack_id) undefined_callers;
	VEC(struct task) tasks; /* by file id, less 1 */
	struct map task_ids;    /* by hash */
	struct last_waits last_waits;
	uint64_t last_instant_ns;
	size_t definition_count;
};

static void forget(struct encoder *encoder)
{
	for (int kind = 0; kind < FIELD_KIND_COUNT; kind++) {
		vec_deinit(&encoder->numberings[kind].file_ids);
		encoder->numberings[kind].count = 0;
	}
	vec_deinit(&encoder->stack_depths);
	vec_deinit(&encoder->undefined_callers);
	vec_deinit(&encoder->tasks);
	map_deinit(&encoder->task_ids);
	last_waits_deinit(&encoder->last_waits);
	encoder->last_instant_ns = 0;
	encoder->definition_count = 0;
}

struct encoder *encoder_create(struct catalog *catalog, byte_vec *out)
{
	struct encoder *encoder = xcalloc(1, sizeof(*encoder));

	encoder->catalog = catalog;
	encoder->packer = block_packer_create();
	encoder->out = out;
	encoder->flags = BLOCK_FRESH;
	return encoder;
}

void encoder_destroy(struct encoder *encoder)
{
	if (!encoder)
		return;
	forget(encoder);
	vec_deinit(&encoder->content);
	block_packer_destroy(encoder->packer);
	free(encoder);
}

static void finish_block(struct encoder *encoder)
{
	if (!encoder->content.count)
		return;
	block_pack(encoder->packer, &encoder->content, encoder->flags, encoder->out);
	encoder->content.count = 0;
	encoder->flags = 0;
}

void encoder_restart(struct encoder *encoder, struct catalog *catalog)
{
	finish_block(encoder);
	forget(encoder);
	encoder->catalog = catalog;
	encoder->flags = BLOCK_FRESH;
}

static void put_entry(struct encoder *encoder, unsigned tag, const void *body, size_t size)
{
	byte_vec *content = &encoder->content;

	if (content->count >= BLOCK_TARGET_BYTES)
		finish_block(encoder);
	vec_reserve(content, content->count + (size_t)2 * VARINT_BYTES_MAX + size);

	uint8_t *start = content->items + content->count;
	uint8_t *at = wire_put_varint(wire_put_varint(start, tag), size);
	size_t entry_bytes = at - start + size;

	memcpy(at, body, size);
	content->count += entry_bytes;
	encoder->definition_count += tag < TAG_FIRST_RECORD;
}

static inline void put_values(struct encoder *encoder, unsigned tag, const uint64_t *values,
			      unsigned count)
{
	uint8_t body[VALUES_BYTES_MAX];

	put_entry(encoder, tag, body, wire_put_values(body, values, count) - body);
}

static uint32_t known_as(const struct numbering *numbering, uint32_t id)
{
	return id < numbering->file_ids.count ? numbering->file_ids.items[id] : 0;
}

static uint32_t give_number(struct numbering *numbering, uint32_t id)
{
	while (numbering->file_ids.count <= id)
		vec_push(&numbering->file_ids, 0);
	return numbering->file_ids.items[id] = ++numbering->count;
}

static void put_by_schema(struct encoder *encoder, unsigned tag, const void *entry);
static uint32_t define(struct encoder *encoder, enum field_kind kind, uint32_t id);

static void put_frame(struct encoder *encoder, frame_id id)
{
	struct frame_definition definition = { .frame = catalog_frame_as_added(encoder->catalog,
									       id) };
	const struct frame *now = catalog_frame(encoder->catalog, id);

	if (definition.frame.unnamed && !now->unnamed)
		definition.late_name = now->name;
	put_by_schema(encoder, TAG_FRAME, &definition);
}

static uint32_t put_stack(struct encoder *encoder, stack_id id, uint32_t file_caller)
{
	struct numbering *stacks = &encoder->numberings[FIELD_STACK];
	uint64_t values[STACK_VALUE_COUNT];

	values[STACK_FRAME] =
		define(encoder, FIELD_FRAME, catalog_stack(encoder->catalog, id).frame);
	values[STACK_CALLER_DISTANCE] = file_caller ? stacks->count + 1 - file_caller : 0;
	put_values(encoder, TAG_STACK, values, STACK_VALUE_COUNT);
	vec_push(&encoder->stack_depths,
		 file_caller ? encoder->stack_depths.items[file_caller - 1] + 1 : 1);
	return give_number(stacks, id);
}

static uint32_t define_stack(struct encoder *encoder, stack_id id)
{
	const struct numbering *stacks = &encoder->numberings[FIELD_STACK];

	for (; id && !known_as(stacks, id); id = catalog_stack(encoder->catalog, id).caller)
		vec_push(&encoder->undefined_callers, id);

	uint32_t file_id = known_as(stacks, id);

	while (encoder->undefined_callers.count) {
		id = encoder->undefined_callers.items[--encoder->undefined_callers.count];
		/* One stack that is too deep must not cost the whole file. */
		if (file_id && encoder->stack_depths.items[file_id - 1] == STACK_DEPTH_LIMIT)
			file_id = put_stack(
				encoder, catalog_add_marker(encoder->catalog, 0, MARKER_TRUNCATED),
				0);
		file_id = put_stack(encoder, id, file_id);
	}
	return file_id;
}

/* The file's number for one of the catalog's ids. */
static uint32_t define(struct encoder *encoder, enum field_kind kind, uint32_t id)
{
	struct numbering *numbering = &encoder->numberings[kind];
	const struct catalog *catalog = encoder->catalog;

	if (!id || known_as(numbering, id))
		return known_as(numbering, id);
	switch (kind) {
	case FIELD_STRING:
		put_entry(encoder, TAG_STRING, catalog_string(catalog, id),
			  strnlen(catalog_string(catalog, id), STRING_BYTES_LIMIT));
		break;
	case FIELD_MODULE:
		put_by_schema(encoder, TAG_MODULE, catalog_module(catalog, id));
		break;
	case FIELD_FRAME:
		put_frame(encoder, id);
		break;
	case FIELD_OBJECT:
		put_by_schema(encoder, TAG_OBJECT, catalog_object(catalog, id));
		break;
	default:
		return define_stack(encoder, id);
	}
	return give_number(numbering, id);
}

static uint64_t stored_value(struct encoder *encoder, enum field_kind kind, uint64_t value)
{
	uint64_t last_ns = encoder->last_instant_ns;

	if (kind != FIELD_INSTANT)
		return kind < FIELD_STRING ? value : define(encoder, kind, value);
	encoder->last_instant_ns = value;
	return wire_zigzag(value - last_ns);
}

static void put_by_schema(struct encoder *encoder, unsigned tag, const void *entry)
{
	const struct schema *schema = schema_of_tag(tag);
	uint64_t values[VALUES_MAX];
	unsigned count = 0;

	for (const struct field *field = schema->fields; field < schema->end; field++) {
		for (size_t i = 0; i < field->count; i++)
			values[count++] =
				stored_value(encoder, field->kind, field_get(field, entry, i));
	}
	put_values(encoder, tag, values, count);
}

static bool same_task(const struct task *a, const struct task *b)
{
	return a->thread == b->thread && a->tid == b->tid && a->pid == b->pid &&
	       a->comm == b->comm && a->label == b->label;
}

static uint32_t define_task(struct encoder *encoder, const struct task *task)
{
	if (same_task(task, &(struct task){ 0 }))
		return 0;

	uint64_t hash = hash_bytes(0, task, sizeof(*task));
	uint32_t file_id = map_get(&encoder->task_ids, hash);

	if (file_id && same_task(task, &encoder->tasks.items[file_id - 1]))
		return file_id;
	put_by_schema(encoder, TAG_TASK, task);
	vec_push(&encoder->tasks, *task);
	map_put(&encoder->task_ids, hash, encoder->tasks.count);
	return encoder->tasks.count;
}

static void describe_wait_times(uint64_t *values, const struct record_wait *wait,
				const struct record_wait *last)
{
	struct totals before = record_wait_end_totals(last);

	values[WAIT_ON_CPU_BETWEEN] = wait->totals.ns[STATE_ON_CPU] - before.ns[STATE_ON_CPU];
	values[WAIT_RUNNABLE_BETWEEN] = wait->totals.ns[STATE_RUNNABLE] - before.ns[STATE_RUNNABLE];
	values[WAIT_BLOCKED_BETWEEN] = wait->totals.ns[STATE_BLOCKED] - before.ns[STATE_BLOCKED];
	values[WAIT_UNCOUNTED_BETWEEN] = (wait->start_ns - record_wait_end_ns(last)) -
					 (totals_sum(&wait->totals) - totals_sum(&before));
	values[WAIT_BLOCKED_CHANGE] = wire_zigzag(wait->blocked_ns - last->blocked_ns);
	values[WAIT_RUNNABLE] = wait->runnable_ns;
}

static void put_wait(struct encoder *encoder, const struct record_wait *wait)
{
	struct record_wait *last = last_waits_of(&encoder->last_waits, wait->thread);
	uint64_t values[WAIT_VALUE_COUNT] = { [WAIT_THREAD] = wait->thread };

	describe_wait_times(values, wait, last);
	for (int i = 0; i < WAIT_VALUE_COUNT; i++) {
		const struct field *field = &wait_changes[i];

		if (field->size && field_get(field, wait, 0) != field_get(field, last, 0))
			values[i] =
				stored_value(encoder, field->kind, field_get(field, wait, 0)) + 1;
	}
	if (!same_task(&wait->waker.task, &last->waker.task))
		values[WAIT_WAKER_TASK] = define_task(encoder, &wait->waker.task) + 1;
	if (!same_task(&wait->cpu_holder, &last->cpu_holder))
		values[WAIT_CPU_HOLDER] = define_task(encoder, &wait->cpu_holder) + 1;
	put_values(encoder, TAG_FIRST_RECORD + RECORD_WAIT, values, WAIT_VALUE_COUNT);
	*last = *wait;
}

void encoder_put(struct encoder *encoder, const struct record *record)
{
	if (encoder->tasks.count > TASKS_BEFORE_RESTART ||
	    encoder->definition_count > DEFINITIONS_LIMIT / 2)
		encoder_restart(encoder, encoder->catalog);
	if (record->type == RECORD_WAIT) {
		put_wait(encoder, &record->wait);
		return;
	}
	put_by_schema(encoder, TAG_FIRST_RECORD + record->type, record);
	if (record->type == RECORD_THREAD_END)
		last_waits_forget(&encoder->last_waits, record->thread_end.thread);
	if (record->type == RECORD_CHECKPOINT || record->type == RECORD_END) {
		encoder->flags |= BLOCK_CLOSES;
		finish_block(encoder);
	}
}

#include "store/encoder.h"

#include <assert.h>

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
	struct numbering strings, modules, frames, stacks;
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
	struct numbering *all[] = { &encoder->strings, &encoder->modules, &encoder->frames,
				    &encoder->stacks };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		vec_deinit(&all[i]->file_ids);
		all[i]->count = 0;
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

static uint32_t define_string(struct encoder *encoder, string_id id)
{
	if (!id || known_as(&encoder->strings, id))
		return known_as(&encoder->strings, id);
	assert(id < catalog_counts(encoder->catalog).strings);

	const char *text = catalog_string(encoder->catalog, id);

	put_entry(encoder, TAG_STRING, text, strnlen(text, STRING_BYTES_LIMIT));
	return give_number(&encoder->strings, id);
}

static uint32_t define_module(struct encoder *encoder, module_id id)
{
	if (!id || known_as(&encoder->modules, id))
		return known_as(&encoder->modules, id);
	assert(id < catalog_counts(encoder->catalog).modules);

	const struct module *module = catalog_module(encoder->catalog, id);
	uint64_t values[MODULE_VALUE_COUNT];

	values[MODULE_PATH] = define_string(encoder, module->path);
	values[MODULE_BUILD_ID] = define_string(encoder, module->build_id);
	put_values(encoder, TAG_MODULE, values, MODULE_VALUE_COUNT);
	return give_number(&encoder->modules, id);
}

/* As it was added, so that the reader takes it for the frame that earlier blocks left unnamed. */
static uint32_t define_frame(struct encoder *encoder, frame_id id)
{
	if (!id || known_as(&encoder->frames, id))
		return known_as(&encoder->frames, id);
	assert(id < catalog_counts(encoder->catalog).frames);

	struct frame frame = catalog_frame_as_added(encoder->catalog, id);
	const struct frame *now = catalog_frame(encoder->catalog, id);
	uint64_t values[FRAME_VALUE_COUNT] = {
		[FRAME_OFFSET] = frame.offset,   [FRAME_KIND] = frame.kind,
		[FRAME_LINE] = frame.line,       [FRAME_INLINED] = frame.inlined,
		[FRAME_UNNAMED] = frame.unnamed,
	};

	assert(frame.name);
	values[FRAME_NAME] = define_string(encoder, frame.name);
	values[FRAME_MODULE] = define_module(encoder, frame.module);
	values[FRAME_FILE] = define_string(encoder, frame.file);
	if (frame.unnamed && !now->unnamed)
		values[FRAME_LATE_NAME] = define_string(encoder, now->name);
	put_values(encoder, TAG_FRAME, values, FRAME_VALUE_COUNT);
	return give_number(&encoder->frames, id);
}

static uint32_t put_stack(struct encoder *encoder, stack_id id, uint32_t file_caller)
{
	uint64_t values[STACK_VALUE_COUNT];

	values[STACK_FRAME] = define_frame(encoder, catalog_stack(encoder->catalog, id).frame);
	values[STACK_CALLER_DISTANCE] = file_caller ? encoder->stacks.count + 1 - file_caller : 0;
	put_values(encoder, TAG_STACK, values, STACK_VALUE_COUNT);
	vec_push(&encoder->stack_depths,
		 file_caller ? encoder->stack_depths.items[file_caller - 1] + 1 : 1);
	return give_number(&encoder->stacks, id);
}

static uint32_t define_stack(struct encoder *encoder, stack_id id)
{
	for (; id && !known_as(&encoder->stacks, id);
	     id = catalog_stack(encoder->catalog, id).caller) {
		assert(id < catalog_counts(encoder->catalog).stacks);
		vec_push(&encoder->undefined_callers, id);
	}

	uint32_t file_id = known_as(&encoder->stacks, id);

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

static bool same_task(const struct task *a, const struct task *b)
{
	return a->thread == b->thread && a->tid == b->tid && a->pid == b->pid && a->comm == b->comm;
}

static uint32_t define_task(struct encoder *encoder, const struct task *task)
{
	if (same_task(task, &(struct task){ 0 }))
		return 0;

	uint64_t hash = hash_mix(hash_mix(0, (uint64_t)task->thread << 32 | task->comm),
				 (uint64_t)task->pid << 32 | task->tid);
	uint32_t file_id = map_get(&encoder->task_ids, hash);

	if (file_id && same_task(task, &encoder->tasks.items[file_id - 1]))
		return file_id;

	uint64_t values[TASK_VALUE_COUNT] = {
		[TASK_THREAD] = task->thread,
		[TASK_PID] = task->pid,
		[TASK_TID] = task->tid,
		[TASK_COMM] = define_string(encoder, task->comm),
	};

	put_values(encoder, TAG_TASK, values, TASK_VALUE_COUNT);
	vec_push(&encoder->tasks, *task);
	map_put(&encoder->task_ids, hash, encoder->tasks.count);
	return encoder->tasks.count;
}

static uint64_t if_changed(uint32_t value, uint32_t last)
{
	return value == last ? 0 : (uint64_t)value + 1;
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
	const struct cause *cause = &wait->cause;
	const struct waker *waker = &wait->waker;
	uint64_t values[WAIT_VALUE_COUNT] = {
		[WAIT_THREAD] = wait->thread,
		[WAIT_CPU] = if_changed(wait->cpu, last->cpu),
		[WAIT_REASON] = if_changed(cause->reason, last->cause.reason),
		[WAIT_QUEUE_REASON] = if_changed(cause->queue_reason, last->cause.queue_reason),
		[WAIT_SLEEP_KIND] = if_changed(cause->sleep_kind, last->cause.sleep_kind),
		[WAIT_TIMED] = if_changed(cause->timed, last->cause.timed),
		[WAIT_WAKER_KIND] = if_changed(waker->kind, last->waker.kind),
	};

	describe_wait_times(values, wait, last);
	if (cause->stack != last->cause.stack)
		values[WAIT_STACK] = define_stack(encoder, cause->stack) + 1;
	if (cause->object != last->cause.object)
		values[WAIT_OBJECT] = define_string(encoder, cause->object) + 1;
	if (!same_task(&waker->task, &last->waker.task))
		values[WAIT_WAKER_TASK] = define_task(encoder, &waker->task) + 1;
	if (waker->stack != last->waker.stack)
		values[WAIT_WAKER_STACK] = define_stack(encoder, waker->stack) + 1;
	if (waker->source != last->waker.source)
		values[WAIT_WAKER_SOURCE] = define_string(encoder, waker->source) + 1;
	if (!same_task(&wait->cpu_holder, &last->cpu_holder))
		values[WAIT_CPU_HOLDER] = define_task(encoder, &wait->cpu_holder) + 1;
	put_values(encoder, TAG_FIRST_RECORD + RECORD_WAIT, values, WAIT_VALUE_COUNT);
	*last = *wait;
}

static uint64_t stored_value(struct encoder *encoder, enum field_kind kind, uint64_t value)
{
	uint64_t last_ns = encoder->last_instant_ns;

	switch (kind) {
	case FIELD_INSTANT:
		encoder->last_instant_ns = value;
		return wire_zigzag(value - last_ns);
	case FIELD_STRING:
		return define_string(encoder, value);
	case FIELD_MODULE:
		return define_module(encoder, value);
	case FIELD_FRAME:
		return define_frame(encoder, value);
	case FIELD_STACK:
		return define_stack(encoder, value);
	default:
		return value;
	}
}

static void put_by_schema(struct encoder *encoder, const struct record *record)
{
	const struct schema *schema = schema_of(record->type);
	uint64_t values[VALUES_MAX];
	unsigned count = 0;

	for (const struct field *field = schema->fields; field < schema->end; field++) {
		for (size_t i = 0; i < field->count; i++)
			values[count++] =
				stored_value(encoder, field->kind, field_get(field, record, i));
	}
	put_values(encoder, TAG_FIRST_RECORD + record->type, values, count);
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
	put_by_schema(encoder, record);
	if (record->type == RECORD_THREAD_END)
		last_waits_forget(&encoder->last_waits, record->thread_end.thread);
	if (record->type == RECORD_CHECKPOINT || record->type == RECORD_END) {
		encoder->flags |= BLOCK_CLOSES;
		finish_block(encoder);
	}
}

/* What is written is what is read, and a harmed file gives what is whole or an error. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/map.h"
#include "store/block.h"
#include "store/schema.h"
#include "store_support.h"

static void write_records(const char *path, struct catalog *catalog, const record_vec *records)
{
	struct sink *sink;

	assert_null(sink_create(&(struct sink_options){ .path = path }, catalog, &sink));
	vec_for_each(record, records)
		assert_null(sink_put(sink, record));
	sink_destroy(sink);
}

static void assert_prefix(const struct reading *reading, const record_vec *records)
{
	assert_in_range(reading->records.count, 0, records->count);
	for (size_t i = 0; i < reading->records.count; i++)
		assert_true(same_record(&reading->records.items[i], &records->items[i]));
}

static void assert_round_trip(struct synthetic *s, uint64_t end_ns)
{
	record_vec records = { 0 };

	synthetic_play(s, end_ns, collect_record, &records);
	write_records(synthetic_path(s), synthetic_catalog(s), &records);

	struct reading reading = read_recording(synthetic_path(s), synthetic_catalog(s));

	assert_null(reading.error);
	assert_null(reading.damage);
	assert_int_equal(reading.records.count, records.count);
	assert_prefix(&reading, &records);
	reading_deinit(&reading);
	vec_deinit(&records);
}

/* The round trips compare by the schema, so it must leave nothing out. */
static void the_schema_covers_every_member(void **state)
{
	struct record record;
	const size_t sizes[RECORD_TYPE_COUNT] = {
		sizeof(record.info),         sizeof(record.event),
		sizeof(record.thread),       sizeof(record.progress),
		sizeof(record.thread_end),   sizeof(record.wait),
		sizeof(record.short_wait),   sizeof(record.sample),
		sizeof(record.span),         sizeof(record.mapping),
		sizeof(record.frame_name),   sizeof(record.detail),
		sizeof(record.throttle),     sizeof(record.note),
		sizeof(record.program_cost), sizeof(record.overhead),
		sizeof(record.checkpoint),   sizeof(record.end),
		sizeof(record.span),         sizeof(record.pause),
		sizeof(record.request),      sizeof(record.request_counts),
		sizeof(record.latencies),    sizeof(record.listener),
	};

	(void)state;
	for (int type = 0; type < RECORD_TYPE_COUNT; type++) {
		const struct schema *schema = schema_of(type);
		size_t first = offsetof(struct record, info), gap = 0;
		uint8_t owners[sizeof(record)] = { 0 };

		assert_in_range(schema_value_count(schema), 1, VALUES_MAX);
		for (const struct field *field = schema->fields; field < schema->end; field++) {
			for (int i = 0; i < field->size * field->count; i++)
				owners[field->offset + i]++;
		}
		/* Padding is shorter than a word and ends on one's boundary, or on a half's. */
		for (size_t at = first; at < first + sizes[type]; at++) {
			assert_in_range(owners[at], 0, 1);
			assert_true(!owners[at] || !gap || at % 4 == 0);
			gap = owners[at] ? 0 : gap + 1;
			assert_in_range(gap, 0, 7);
		}
	}
}

static void busy_threads_read_back_as_written(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 20; seed++) {
		struct synthetic *s = synthetic_create();

		script_busy_threads(s, seed, seed == 20 ? 300 : 9, 4 * NS_PER_S);
		assert_round_trip(s, 3500 * NS_PER_MS);
		synthetic_destroy(s);
	}
}

static uint64_t some_value(const struct field *field, struct catalog_counts counts, uint64_t *seed)
{
	uint64_t value = seeded_random(seed) >> seeded_random(seed) % 64;

	switch (field->kind) {
	case FIELD_STRING:
		return 1 + value % (counts.strings - 1);
	case FIELD_MODULE:
		return value % counts.modules;
	case FIELD_FRAME:
		return 1 + value % (counts.frames - 1);
	case FIELD_STACK:
		return value % counts.stacks;
	case FIELD_OBJECT:
		return value % counts.objects;
	default:
		/* An eighth, so that a record's times also add up within the limit. */
		if (field->most == TIME_LIMIT_NS)
			return value % (TIME_LIMIT_NS / 8);
		return field->most == UINT64_MAX ? value : value % (field->most + 1);
	}
}

static void any_values_in_range_read_back_as_written(void **state)
{
	static const enum record_type free_types[] = {
		RECORD_EVENT,      RECORD_SHORT_WAIT,   RECORD_SAMPLE,         RECORD_SPAN,
		RECORD_MAPPING,    RECORD_FRAME_NAME,   RECORD_DETAIL,         RECORD_THROTTLE,
		RECORD_NOTE,       RECORD_PROGRAM_COST, RECORD_OVERHEAD,       RECORD_OPEN_SPAN,
		RECORD_TASK_WAITS, RECORD_REQUEST,      RECORD_REQUEST_COUNTS, RECORD_LATENCIES,
		RECORD_LISTENER,   RECORD_PAUSE,
	};
	struct synthetic *s = synthetic_create();
	uint64_t seed = 0;

	(void)state;
	script_busy_threads(s, 1, 2, NS_PER_S);
	synthetic_info(s)->utc_offset_s = -5 * 3600;
	for (int i = 0; i < 20000; i++) {
		struct record record = { .type = free_types[i % ARRAY_SIZE(free_types)] };
		const struct schema *schema = schema_of(record.type);
		struct catalog_counts counts = catalog_counts(synthetic_catalog(s));

		for (const struct field *field = schema->fields; field < schema->end; field++) {
			for (size_t j = 0; j < field->count; j++)
				field_set(field, &record, j, some_value(field, counts, &seed));
		}
		synthetic_add(s, i, &record);
	}
	assert_round_trip(s, NS_PER_S);
	synthetic_destroy(s);
}

static void many_distinct_wakers_outlast_a_restart(void **state)
{
	struct synthetic *s = synthetic_create();
	thread_id thread = synthetic_thread(s, 1, 1, "parent", 0);

	(void)state;
	for (uint32_t pid = 2; pid < 70000; pid++)
		synthetic_wait(s, thread, 1000, 10, "main;wait")->waker =
			(struct waker){ .task = { .pid = pid, .tid = pid }, .kind = WAKER_THREAD };
	assert_round_trip(s, NS_PER_S);
	synthetic_destroy(s);
}

static void very_regular_content_stays_within_the_inflation_limit(void **state)
{
	struct synthetic *s = synthetic_create();
	thread_id thread = synthetic_thread(s, 1, 1, "spinner", 0);

	(void)state;
	for (int i = 0; i < 30000; i++)
		synthetic_run(s, thread, 1000, "main");
	assert_round_trip(s, NS_PER_S);
	synthetic_destroy(s);
}

static const struct record *first_of(const struct reading *reading, enum record_type type)
{
	vec_for_each(record, &reading->records) {
		if (record->type == type)
			return record;
	}
	abort();
}

static void frames_keep_their_details_in_another_catalog(void **state)
{
	struct synthetic *s = synthetic_create();
	struct catalog *written = synthetic_catalog(s), *read = catalog_create();
	struct module module = { synthetic_string(s, "/lib/\xff\n.so"),
				 synthetic_string(s, "ab12") };
	struct frame frame = { UINT64_MAX,
			       catalog_add_module(written, &module),
			       synthetic_string(s, "f"),
			       synthetic_string(s, "f.c"),
			       42,
			       FRAME_JIT,
			       true,
			       true,
			       { RUNTIME_V8, LAYER_LIBRARY, PRIMITIVE_JOIN, ROLE_JOB } };

	(void)state;
	synthetic_string(s, "never used");
	synthetic_run(s, synthetic_thread(s, 1, 1, "a", 0), 10, "x")->stack =
		catalog_add_stack(written, 0, catalog_add_frame(written, &frame));

	struct reading reading = read_recording(synthetic_finish(s, 100), read);
	struct stack stack = catalog_stack(read, first_of(&reading, RECORD_SAMPLE)->sample.stack);
	const struct frame *got = catalog_frame(read, stack.frame);

	assert_true(got->offset == UINT64_MAX && got->line == 42 && got->kind == FRAME_JIT);
	assert_memory_equal(&got->traits, &frame.traits, sizeof(frame.traits));
	assert_true(got->inlined && got->unnamed && !stack.caller);
	assert_string_equal(catalog_string(read, got->name), "f");
	assert_string_equal(catalog_string(read, got->file), "f.c");
	module = *catalog_module(read, got->module);
	assert_string_equal(catalog_string(read, module.path), "/lib/\xff\n.so");
	assert_string_equal(catalog_string(read, module.build_id), "ab12");

	uint32_t string_count = catalog_counts(read).strings;

	assert_int_equal(catalog_add_string(read, "never used"), string_count);
	reading_deinit(&reading);
	catalog_destroy(read);
	synthetic_destroy(s);
}

static void the_writer_cuts_what_the_reader_would_refuse(void **state)
{
	struct synthetic *s = synthetic_create();
	struct catalog *catalog = synthetic_catalog(s);
	AUTO_FREE char *name = xcalloc(STRING_BYTES_LIMIT + 100, 1);
	stack_id stack = synthetic_stack(s, "recurse");

	(void)state;
	for (int i = 0; i < STACK_DEPTH_LIMIT + 9; i++)
		stack = catalog_add_stack(catalog, stack, catalog_stack(catalog, stack).frame);
	memset(name, 'x', STRING_BYTES_LIMIT + 99);
	synthetic_run(s, synthetic_thread(s, 1, 1, name, 0), 10, "x")->stack = stack;

	struct reading reading = read_recording(synthetic_finish(s, 100), catalog);

	assert_null(reading.error);
	assert_int_equal(
		strlen(catalog_string(catalog, first_of(&reading, RECORD_THREAD)->thread.comm)),
		STRING_BYTES_LIMIT);
	stack = first_of(&reading, RECORD_SAMPLE)->sample.stack;
	while (catalog_stack(catalog, stack).caller)
		stack = catalog_stack(catalog, stack).caller;
	assert_int_equal(stack, catalog_add_marker(catalog, 0, MARKER_TRUNCATED));
	reading_deinit(&reading);
	synthetic_destroy(s);
}

static void a_contradiction_is_left_out_and_counted(void **state)
{
	struct synthetic *s = synthetic_create();
	thread_id thread = synthetic_thread(s, 1, 1, "a", 0);

	(void)state;
	synthetic_wait(s, thread, 1000, 0, "first");
	synthetic_wait(s, thread, 2000, 0, "second")->totals.ns[STATE_ON_CPU] += 1;
	synthetic_wait(s, thread, 3000, 0, "third");
	synthetic_exit(s, thread)->time_ns -= 5000;

	struct reading reading =
		read_recording(synthetic_finish(s, NS_PER_S), synthetic_catalog(s));
	uint64_t blocked_ns = 0, lost = 0;

	assert_null(reading.error);
	vec_for_each(record, &reading.records) {
		if (record->type == RECORD_WAIT)
			blocked_ns += record->wait.blocked_ns;
		if (record->type == RECORD_CHECKPOINT)
			lost += record->checkpoint.lost[LOSS_INCONSISTENT];
	}
	assert_int_equal(blocked_ns, 4000);
	assert_int_equal(lost, 2);
	assert_int_equal(first_of(&reading, RECORD_THREAD_END)->thread_end.time_ns,
			 SYNTHETIC_START_NS + 6000);
	assert_non_null(strstr(
		catalog_string(synthetic_catalog(s), first_of(&reading, RECORD_NOTE)->note.text),
		"WAIT: a thread's totals do not add up"));
	reading_deinit(&reading);
	synthetic_destroy(s);
}

struct small_file {
	struct synthetic *s;
	record_vec records;
	byte_vec bytes;
	VEC(size_t) block_ends; /* each block here is one checkpoint, or the END */
};

static int make_small_file(void **state)
{
	struct small_file *file = xcalloc(1, sizeof(*file));

	file->s = synthetic_create();

	thread_id thread = synthetic_thread(file->s, 1, 1, "a", 0);

	for (int i = 0; i < 4; i++) {
		synthetic_run(file->s, thread, 100 * NS_PER_MS, "main;work");
		synthetic_block(file->s, thread, 450 * NS_PER_MS, "main;nap", REASON_SLEEP, NULL);
	}
	synthetic_play(file->s, 2 * NS_PER_S, collect_record, &file->records);
	write_records(synthetic_path(file->s), synthetic_catalog(file->s), &file->records);
	file->bytes = load_bytes(synthetic_path(file->s));
	for (size_t at = FILE_HEADER_BYTES; at < file->bytes.count;) {
		at += BLOCK_HEADER_BYTES + block_parse_header(file->bytes.items + at).stored_bytes;
		vec_push(&file->block_ends, at);
	}
	*state = file;
	return file->block_ends.count != 4;
}

static int destroy_small_file(void **state)
{
	struct small_file *file = *state;

	synthetic_destroy(file->s);
	vec_deinit(&file->records);
	vec_deinit(&file->bytes);
	vec_deinit(&file->block_ends);
	free(file);
	return 0;
}

/* Exactly the checkpoints that lie wholly before the harm, with a warning; without one, an error.
 */
static void assert_whole_until(struct small_file *file, const byte_vec *bytes, size_t harm_offset)
{
	size_t whole = 0, checkpoints = 0;

	save_bytes(synthetic_path(file->s), bytes->items, bytes->count);

	struct reading reading =
		read_recording(synthetic_path(file->s), synthetic_catalog(file->s));

	vec_for_each(end, &file->block_ends)
		whole += *end <= harm_offset;
	vec_for_each(record, &reading.records)
		checkpoints += record->type == RECORD_CHECKPOINT || record->type == RECORD_END;
	assert_int_equal(checkpoints, whole);
	assert_non_null(whole ? reading.damage : reading.error);
	assert_prefix(&reading, &file->records);
	if (whole)
		assert_in_range(reading.records.items[reading.records.count - 1].type,
				RECORD_CHECKPOINT, RECORD_END);
	reading_deinit(&reading);
}

static void every_truncation_gives_what_is_whole(void **state)
{
	struct small_file *file = *state;

	for (byte_vec cut = file->bytes; cut.count--;)
		assert_whole_until(file, &cut, cut.count);
}

static void every_flipped_bit_gives_what_is_whole(void **state)
{
	struct small_file *file = *state;

	for (size_t bit = 0; bit < 8 * file->bytes.count; bit++) {
		file->bytes.items[bit / 8] ^= 1 << bit % 8;
		assert_whole_until(file, &file->bytes, bit / 8);
		file->bytes.items[bit / 8] ^= 1 << bit % 8;
	}
}

static void a_missing_block_and_a_second_file_are_noticed(void **state)
{
	struct small_file *file = *state;
	const size_t *ends = file->block_ends.items;
	byte_vec bytes = { 0 };

	wire_append(&bytes, file->bytes.items, ends[1]);
	wire_append(&bytes, file->bytes.items + ends[2], ends[3] - ends[2]);
	assert_whole_until(file, &bytes, ends[1]);
	bytes.count = 0;
	wire_append(&bytes, file->bytes.items, file->bytes.count);
	wire_append(&bytes, file->bytes.items, file->bytes.count);
	assert_whole_until(file, &bytes, file->bytes.count);
	vec_deinit(&bytes);
}

static void blocks_after_the_last_checkpoint_stay_unread(void **state)
{
	struct synthetic *s = synthetic_create();
	record_vec records = { 0 };

	(void)state;
	thread_id thread = synthetic_thread(s, 1, 1, "a", 0);

	for (int i = 0; i < 50000; i++)
		synthetic_wait(s, thread, 1000 + i % 77, hash_mix(0, i) % 1000, "main");
	synthetic_play(s, NS_PER_S, collect_record, &records);
	records.count -= 2;
	write_records(synthetic_path(s), synthetic_catalog(s), &records);

	struct reading reading = read_recording(synthetic_path(s), synthetic_catalog(s));
	byte_vec bytes = load_bytes(synthetic_path(s));

	assert_true(bytes.count > 50000);
	assert_int_equal(reading.records.count, 4);
	assert_string_equal(reading.damage, "the file is cut short");
	reading_deinit(&reading);
	vec_deinit(&bytes);
	vec_deinit(&records);
	synthetic_destroy(s);
}

#define WITH_SMALL_FILE(test)                                                                      \
	cmocka_unit_test_setup_teardown(test, make_small_file, destroy_small_file)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_schema_covers_every_member),
		cmocka_unit_test(busy_threads_read_back_as_written),
		cmocka_unit_test(any_values_in_range_read_back_as_written),
		cmocka_unit_test(many_distinct_wakers_outlast_a_restart),
		cmocka_unit_test(very_regular_content_stays_within_the_inflation_limit),
		cmocka_unit_test(frames_keep_their_details_in_another_catalog),
		cmocka_unit_test(the_writer_cuts_what_the_reader_would_refuse),
		cmocka_unit_test(a_contradiction_is_left_out_and_counted),
		WITH_SMALL_FILE(every_truncation_gives_what_is_whole),
		WITH_SMALL_FILE(every_flipped_bit_gives_what_is_whole),
		WITH_SMALL_FILE(a_missing_block_and_a_second_file_are_noticed),
		cmocka_unit_test(blocks_after_the_last_checkpoint_stay_unread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

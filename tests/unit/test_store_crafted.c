/* Files with good checksums, made byte by byte: those of later releases, and hostile ones. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include <zlib.h>

#include "store/block.h"
#include "store_support.h"

#define RECORD_TAG(type) (TAG_FIRST_RECORD + RECORD_##type)

/* The first values of a frame. */
enum {
	FRAME_NAME,
	FRAME_MODULE,
	FRAME_OFFSET
};

struct craft {
	struct synthetic *s;
	byte_vec content, blocks;
};

static void put_entry(struct craft *craft, uint64_t tag, const void *body, size_t size)
{
	uint8_t head[2 * VARINT_BYTES_MAX];

	wire_append(&craft->content, head,
		    wire_put_varint(wire_put_varint(head, tag), size) - head);
	wire_append(&craft->content, body, size);
}

static void put_values(struct craft *craft, uint64_t tag, const uint64_t values[VALUES_MAX])
{
	uint8_t body[VALUES_BYTES_MAX];

	put_entry(craft, tag, body, wire_put_values(body, values, VALUES_MAX) - body);
}

#define PUT(craft, tag, ...) put_values(craft, tag, (const uint64_t[VALUES_MAX]){ __VA_ARGS__ })

static void end_block(struct craft *craft)
{
	struct block_packer *packer = block_packer_create();

	block_pack(packer, &craft->content, BLOCK_CLOSES, &craft->blocks);
	block_packer_destroy(packer);
	craft->content.count = 0;
}

/* A recording that starts at 0, with thread 1 and one frame. */
static struct craft begin(void)
{
	struct craft craft = { .s = synthetic_create() };

	PUT(&craft, RECORD_TAG(INFO), 7);
	put_entry(&craft, TAG_STRING, "main", 4);
	PUT(&craft, TAG_FRAME, [FRAME_NAME] = 1);
	PUT(&craft, RECORD_TAG(THREAD), 1);
	PUT(&craft, RECORD_TAG(CHECKPOINT), 0);
	end_block(&craft);
	return craft;
}

static struct reading read_blocks(struct craft *craft)
{
	uint8_t header[FILE_HEADER_BYTES];
	uint32_t chain = block_file_header(header);
	byte_vec file = { 0 };

	block_chain(&craft->blocks, &chain);
	wire_append(&file, header, sizeof(header));
	wire_append(&file, craft->blocks.items, craft->blocks.count);
	save_bytes(synthetic_path(craft->s), file.items, file.count);

	struct reading reading =
		read_recording(synthetic_path(craft->s), synthetic_catalog(craft->s));

	vec_deinit(&file);
	vec_deinit(&craft->blocks);
	vec_deinit(&craft->content);
	synthetic_destroy(craft->s);
	return reading;
}

static struct reading finish(struct craft *craft)
{
	PUT(craft, RECORD_TAG(CHECKPOINT), 0);
	PUT(craft, RECORD_TAG(END), 0);
	end_block(craft);
	return read_blocks(craft);
}

static void assert_error(struct reading reading, const char *words)
{
	if (!reading.error || !strstr(reading.error, words))
		fail_msg("wanted '%s', got '%s'", words, reading.error ?: "no error");
	reading_deinit(&reading);
}

#define ASSERT_REFUSED(words, ...)                                                                 \
	do {                                                                                       \
		struct craft craft = begin();                                                      \
		PUT(&craft, __VA_ARGS__);                                                          \
		assert_error(finish(&craft), words);                                               \
	} while (0)

static void a_later_release_may_add_entries_and_values(void **state)
{
	struct craft craft = begin();

	(void)state;
	put_entry(&craft, 9, "a new definition", 16);
	put_entry(&craft, 1000, "a new record", 12);
	PUT(&craft, TAG_STACK, [STACK_FRAME] = 1, [40] = 5);
	PUT(&craft, RECORD_TAG(WAIT), 1, [WAIT_RUNNABLE] = 9, [WAIT_STACK] = 2, [63] = UINT64_MAX);
	PUT(&craft, RECORD_TAG(OVERHEAD), 3, [4] = 77);

	struct reading reading = finish(&craft);

	assert_null(reading.error);
	assert_null(reading.damage);
	assert_int_equal(reading.unknown_entries, 2);
	assert_int_equal(reading.records.count, 7);
	assert_int_equal(reading.records.items[3].wait.runnable_ns, 9);
	assert_int_not_equal(reading.records.items[3].wait.cause.stack, 0);
	assert_int_equal(reading.records.items[4].overhead.wakeups, 3);
	reading_deinit(&reading);
}

static void undefined_ids_are_refused(void **state)
{
	(void)state;
	ASSERT_REFUSED("not defined", RECORD_TAG(NOTE), 2);
	ASSERT_REFUSED("not defined", RECORD_TAG(WAIT), 1, [WAIT_STACK] = 2);
	ASSERT_REFUSED("not defined", RECORD_TAG(WAIT), 1, [WAIT_CPU_HOLDER] = 2);
	ASSERT_REFUSED("not defined", TAG_FRAME, [FRAME_NAME] = 1, [FRAME_MODULE] = 1);
	ASSERT_REFUSED("not defined", RECORD_TAG(WAIT), 1, [WAIT_OBJECT] = 2);
	ASSERT_REFUSED("no name", TAG_FRAME, [FRAME_OFFSET] = 1);
	ASSERT_REFUSED("no frame", TAG_STACK, 0);
	ASSERT_REFUSED("caller is out of range", TAG_STACK, 1, 1);
	ASSERT_REFUSED("lacks the frame", RECORD_TAG(FRAME_NAME), 0, 1);
}

static void values_out_of_range_are_refused(void **state)
{
	(void)state;
	ASSERT_REFUSED("cause.reason", RECORD_TAG(WAIT), 1, [WAIT_REASON] = REASON_COUNT + 1);
	ASSERT_REFUSED("waker.kind", RECORD_TAG(WAIT), 1, [WAIT_WAKER_KIND] = 257);
	ASSERT_REFUSED("thread is out of range", RECORD_TAG(WAIT), (UINT64_C(1) << 32) + 1);
	ASSERT_REFUSED("time is out of range", RECORD_TAG(WAIT), 1, [WAIT_RUNNABLE] = UINT64_MAX);
	ASSERT_REFUSED("state is out of range", RECORD_TAG(PROGRESS), 1, [5] = STATE_COUNT);
	ASSERT_REFUSED("time_ns is out of range", RECORD_TAG(CHECKPOINT), 1);
	ASSERT_REFUSED("kind is out of range", TAG_OBJECT, OBJECT_KIND_COUNT);
	ASSERT_REFUSED("attr_size", RECORD_TAG(EVENT), [4] = 257);
}

static void broken_anchors_and_order_are_refused(void **state)
{
	(void)state;
	ASSERT_REFUSED("has not begun", RECORD_TAG(WAIT), 2);
	ASSERT_REFUSED("is in use", RECORD_TAG(THREAD), 1);
	ASSERT_REFUSED("do not add up", RECORD_TAG(WAIT), 1, [WAIT_UNCOUNTED_BETWEEN] = 1);
	ASSERT_REFUSED("do not add up", RECORD_TAG(PROGRESS), 1, 0, 5);
	ASSERT_REFUSED("second INFO", RECORD_TAG(INFO), 1);
	ASSERT_REFUSED("follows the END", RECORD_TAG(END), 0);

	struct craft backwards = begin(), unclosed = begin();

	PUT(&backwards, RECORD_TAG(WAIT), 1, [WAIT_RUNNABLE] = 10);
	PUT(&backwards, RECORD_TAG(THREAD_END), 1, 2 * 5, 5);
	assert_error(finish(&backwards), "back in time");
	PUT(&unclosed, RECORD_TAG(WAIT), 1);
	end_block(&unclosed);
	assert_error(read_blocks(&unclosed), "lacks the checkpoint");
}

static void sizes_past_the_limits_are_refused(void **state)
{
	struct craft deep = begin(), wordy = begin();
	AUTO_FREE char *name = xcalloc(STRING_BYTES_LIMIT + 1, 1);

	(void)state;
	for (int depth = 0; depth <= STACK_DEPTH_LIMIT; depth++)
		PUT(&deep, TAG_STACK, 1, depth > 0);
	assert_error(finish(&deep), "deeper than the limit");
	put_entry(&wordy, TAG_STRING, memset(name, 'x', STRING_BYTES_LIMIT + 1),
		  STRING_BYTES_LIMIT + 1);
	assert_error(finish(&wordy), "longer than the limit");
}

static void counts_past_the_limits_are_refused(void **state)
{
	static const struct {
		int tag, limit;
	} cases[] = { { RECORD_TAG(EVENT), EVENTS_LIMIT },
		      { RECORD_TAG(OVERHEAD), RUN_REMARKS_LIMIT } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct craft craft = begin();

		for (int count = 0; count <= cases[i].limit; count++)
			PUT(&craft, cases[i].tag, 0);
		assert_error(finish(&craft), "than the limit of");
	}
}

/* Ends at `start_ns + duration_ns`. The last instant written was 0, and stays so. */
static void put_span(struct craft *craft, thread_id thread, uint64_t start_ns, uint64_t duration_ns)
{
	PUT(craft, RECORD_TAG(SPAN), thread, 1, 0, wire_zigzag(start_ns), duration_ns);
	PUT(craft, RECORD_TAG(THROTTLE), wire_zigzag(-start_ns));
}

/* Two threads recurse at once, three times over, with a second call at each level. */
static struct reading read_recursions(uint64_t depth)
{
	struct craft craft = begin();

	for (uint64_t middle_ns = 1000; middle_ns < 6000; middle_ns += 2000) {
		for (uint64_t level = 1; level <= depth; level++) {
			for (thread_id thread = 1; thread <= 2; thread++) {
				put_span(&craft, thread, middle_ns - level, 2 * level);
				put_span(&craft, thread, middle_ns + level, 1);
			}
		}
	}
	return finish(&craft);
}

static void only_spans_within_one_another_count_towards_their_limit(void **state)
{
	struct reading deepest = read_recursions(SPAN_NESTING_LIMIT);
	struct craft returning = begin();

	(void)state;
	assert_null(deepest.error);
	reading_deinit(&deepest);
	assert_error(read_recursions(SPAN_NESTING_LIMIT + 1), "nest deeper than the limit");
	for (int i = 0; i <= SPAN_NESTING_LIMIT; i++) {
		put_span(&returning, 1, 0, 1000);
		PUT(&returning, RECORD_TAG(THREAD_END), 1);
		PUT(&returning, RECORD_TAG(THREAD), 1);
	}
	assert_error(finish(&returning), "nest deeper than the limit");
}

/* Half a mebibyte of zeros in a few hundred bytes, which claim to be `stated_bytes`. */
static struct reading read_bomb(struct craft craft, uint32_t stated_bytes)
{
	AUTO_FREE uint8_t *zeros = xcalloc(BLOCK_BYTES_LIMIT / 2, 1);
	uint8_t header[BLOCK_HEADER_BYTES] = { 0 }, payload[4096];
	uLongf size = sizeof(payload);

	assert_int_equal(compress(payload, &size, zeros, BLOCK_BYTES_LIMIT / 2), Z_OK);
	wire_put_u32(header, size);
	wire_put_u32(header + 4, stated_bytes);
	wire_put_u32(header + 8, BLOCK_CLOSES);
	wire_put_u32(header + 12, crc32(0, payload, size));
	wire_append(&craft.blocks, header, sizeof(header));
	wire_append(&craft.blocks, payload, size);
	return read_blocks(&craft);
}

static void a_block_that_inflates_hugely_is_refused(void **state)
{
	(void)state;
	assert_error(read_bomb(begin(), BLOCK_BYTES_LIMIT / 2), "inflates more than the limit");
	assert_error(read_bomb(begin(), UINT32_MAX), "larger than the limit");
	assert_error(read_bomb(begin(), 100), "does not inflate to its stated size");
}

/* The undefined name would be the error, if any of the blocks before were decoded. */
static void such_a_block_is_refused_before_any_is_decoded(void **state)
{
	struct craft craft = begin();

	(void)state;
	for (int block = 0; block < 500; block++) {
		PUT(&craft, RECORD_TAG(NOTE), 99);
		end_block(&craft);
	}
	assert_error(read_bomb(craft, BLOCK_BYTES_LIMIT / 2), "inflates more than the limit");
}

static void other_files_are_told_apart(void **state)
{
	static const struct {
		const char *bytes, *words;
		size_t size;
	} cases[] = {
		{ "", "the file is empty", 0 },
		{ "hello, this is text", "not an offcpu recording", 19 },
		{ "hi", "not an offcpu recording", 2 },
		{ "PERFILE2h\0\0\0", "one of perf's", 12 },
		{ FORMAT_MAGIC "\3\0\0\0", "newer version", 12 },
		{ FORMAT_MAGIC "\1\0\0\0", "cut short before its first checkpoint", 12 },
	};
	struct synthetic *s = synthetic_create();

	(void)state;
	assert_error(read_recording(synthetic_path(s), synthetic_catalog(s)), "no such file");
	assert_error(read_recording("/", synthetic_catalog(s)), "it is a directory");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		save_bytes(synthetic_path(s), cases[i].bytes, cases[i].size);
		assert_error(read_recording(synthetic_path(s), synthetic_catalog(s)),
			     cases[i].words);
	}
	synthetic_destroy(s);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_later_release_may_add_entries_and_values),
		cmocka_unit_test(undefined_ids_are_refused),
		cmocka_unit_test(values_out_of_range_are_refused),
		cmocka_unit_test(broken_anchors_and_order_are_refused),
		cmocka_unit_test(sizes_past_the_limits_are_refused),
		cmocka_unit_test(counts_past_the_limits_are_refused),
		cmocka_unit_test(only_spans_within_one_another_count_towards_their_limit),
		cmocka_unit_test(a_block_that_inflates_hugely_is_refused),
		cmocka_unit_test(such_a_block_is_refused_before_any_is_decoded),
		cmocka_unit_test(other_files_are_told_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

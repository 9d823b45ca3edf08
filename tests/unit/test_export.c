/* The parts that the exports share. The formats themselves meet their consumers in tests/e2e. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <zlib.h>

#include "output/export/export.h"
#include "output/export/export_tables.h"
#include "output/export/export_threads.h"
#include "output/export/firefox/firefox_tables.h"
#include "output/export/perf/perf_file.h"
#include "output/out_file.h"
#include "synthetic.h"

static void gzip_survives_data_that_does_not_shrink(void **state)
{
	enum {
		SIZE = 300000
	};
	AUTO_FREE unsigned char *plain = xcalloc(SIZE, 1);
	AUTO_FREE unsigned char *again = xcalloc(SIZE, 1);
	AUTO_FREE char *packed = NULL;
	size_t packed_size = 0;
	FILE *out = open_memstream(&packed, &packed_size), *stream = NULL;

	(void)state;
	for (size_t i = 0; i < SIZE; i++)
		plain[i] = hash_mix(hash_mix(0, i), i);
	assert_null(gzip_stream_open(out, &stream));
	fwrite(plain, 1, SIZE, stream);
	fclose(stream);
	fclose(out);

	z_stream inflater = {
		.next_in = (unsigned char *)packed,
		.avail_in = packed_size,
		.next_out = again,
		.avail_out = SIZE,
	};

	assert_true(packed_size > SIZE);
	assert_int_equal(inflateInit2(&inflater, MAX_WBITS + 16), Z_OK);
	assert_int_equal(inflate(&inflater, Z_FINISH), Z_STREAM_END);
	assert_memory_equal(plain, again, SIZE);
	inflateEnd(&inflater);
}

static void ids_are_replaced_only_when_taken(void **state)
{
	struct recording recording = { .catalog = catalog_create() };
	struct labels labels = { .recording = &recording };
	static const struct thread threads[] = {
		{ .pid = 7, .tid = 8, .selected = true },
		{ .pid = 7, .tid = 7, .selected = true },
		{ .pid = 7, .tid = 8, .selected = true },
		{ .pid = 7, .tid = 7, .selected = true, .source = 1 },
		{ .pid = 7, .tid = 9, .selected = true, .source = 1 },
		{ .pid = 5, .tid = 5 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		vec_push(&recording.threads, threads[i]);
	recording.threads.items[1].comm = catalog_add_string(recording.catalog, "leader");

	export_threads found = export_threads_of(&labels);
	const struct export_thread *entry = found.items;

	assert_true(entry[0].pid == 7 && entry[0].tid == 8 && entry[1].tid == 7);
	assert_string_equal(entry[0].process_name, "leader");
	assert_true(entry[2].pid == 7 && entry[2].tid > 1 << 22);
	assert_non_null(strstr(entry[2].name, "(tid 8)"));
	assert_true(entry[3].pid > entry[2].tid && entry[3].tid == entry[3].pid);
	assert_true(entry[4].pid == entry[3].pid && entry[4].tid == 9);
	assert_true(entry[3].first_of_process && !entry[4].first_of_process);
	assert_null(entry[5].name);
	export_threads_deinit(&found);
	labels_deinit(&labels);
	recording_deinit(&recording);
}

static void absurd_offset_gets_no_address(void **state)
{
	struct catalog *catalog = catalog_create();
	struct module module = { .path = catalog_add_string(catalog, "/bin/x") };
	struct frame sane = { 0x1234, catalog_add_module(catalog, &module), .name = module.path };
	struct frame absurd = sane;

	(void)state;
	absurd.offset = UINT64_MAX;
	catalog_add_frame(catalog, &sane);
	catalog_add_frame(catalog, &absurd);

	AUTO_FREE struct module_place *layout = module_layout(catalog);

	assert_int_equal(module_layout_address(layout, &sane) - layout[sane.module].start, 0x1234);
	assert_in_range(layout[sane.module].size, 0x1235, 1 << 20);
	assert_int_equal(module_layout_address(layout, &absurd), 0);
	catalog_destroy(catalog);
}

static void perf_text_is_cut_between_characters(void **state)
{
	CLEANUP(perf_bytes_deinit) perf_bytes bytes = { 0 };

	(void)state;
	perf_bytes_add_text(&bytes, "12345678\xc3\xa9", 9);
	assert_int_equal(bytes.count, 16);
	assert_string_equal((char *)bytes.items, "12345678");
}

static void firefox_pieces_grow_with_the_recording(void **state)
{
	struct recording recording = { 0 };
	struct thread day = { .selected = true, .totals.ns[STATE_BLOCKED] = 86400 * NS_PER_S };
	const struct waiter waiter = { .cause.stack = 1 };
	struct wait wait = { .blocked_ns = day.totals.ns[STATE_BLOCKED] - 1, .waiter = &waiter };
	struct lane lane = { .waits = { &wait, 1 } };
	uint64_t total_ns = 0;

	(void)state;
	for (int i = 0; i < 1000; i++)
		vec_push(&recording.threads, day);

	sample_list pieces = firefox_samples(&day, &lane, firefox_piece_ns(&recording));

	assert_int_equal(pieces.count, 1000);
	vec_for_each(piece, &pieces) {
		assert_int_equal(piece->time_ns, total_ns);
		total_ns += piece->weight_ns;
	}
	assert_int_equal(total_ns, wait.blocked_ns);
	sample_list_deinit(&pieces);
	vec_deinit(&recording.threads);
}

/* Here for the sanitizers, which the end-to-end tests run without. */
static void each_format_holds_the_names(void **state)
{
	static const struct export_format formats[] = { EACH_EXPORT(EXPORT_FORMAT) };
	struct synthetic *s = synthetic_create();
	thread_id thread = synthetic_thread(s, 1, 1, "\xff", 0);
	struct input input = { 0 };

	(void)state;
	synthetic_run(s, thread, 3 * NS_PER_MS, "main;compute");
	synthetic_short_wait(s, thread, 1000, 1000, "main;poll_[k]");
	synthetic_wait(s, thread, 5 * NS_PER_MS, NS_PER_MS, "main;take_lock")->waker =
		(struct waker){ synthetic_task(s, thread), .kind = WAKER_THREAD };
	synthetic_span(s, thread, "request", 0);

	thread_id timeless = synthetic_thread(s, 1, 2, "timeless", NS_PER_MS);

	synthetic_span(s, timeless, "request", NS_PER_MS);
	synthetic_exit(s, timeless);
	vec_push(&input.paths, synthetic_finish(s, 20 * NS_PER_MS));
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		AUTO_FREE char *bytes = NULL;
		size_t size = 0;
		struct export_job job = { &input, .out = open_memstream(&bytes, &size) };

		job.labels.recording = &job.timeline.recording;
		assert_null(formats[i].write(&job));
		fclose(job.out);
		assert_non_null(memmem(bytes, size, "compute", strlen("compute")));
		assert_non_null(memmem(bytes, size, "take_lock", strlen("take_lock")));
		labels_deinit(&job.labels);
		timeline_deinit(&job.timeline);
	}
	vec_deinit(&input.paths);
	synthetic_destroy(s);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gzip_survives_data_that_does_not_shrink),
		cmocka_unit_test(ids_are_replaced_only_when_taken),
		cmocka_unit_test(absurd_offset_gets_no_address),
		cmocka_unit_test(perf_text_is_cut_between_characters),
		cmocka_unit_test(firefox_pieces_grow_with_the_recording),
		cmocka_unit_test(each_format_holds_the_names),
	};

	return cmocka_run_group_tests_name("export", tests, NULL, NULL);
}

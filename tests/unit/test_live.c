/* The live view, and its plain snapshots. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "analysis/scan/scan.h"
#include "analysis/summary/live.h"
#include "output/text/top/top_lines.h"
#include "store/schema.h"
#include "store_support.h"

struct watch {
	struct synthetic *s;
	struct catalog *catalog;
	struct live *live;
	VEC(struct live_view *) views;
};

/* As the recorder would, but with a new catalog at every checkpoint. */
static void feed(void *context, const struct record *given)
{
	struct watch *watch = context;
	struct record record = *given;

	schema_move_record(&record, synthetic_catalog(watch->s), watch->catalog);

	struct live_view *view = live_put(watch->live, &record);

	if (view)
		vec_push(&watch->views, view);
	if (record.type == RECORD_CHECKPOINT) {
		struct catalog *next = catalog_create();

		live_switch_catalog(watch->live, next);
		catalog_destroy(watch->catalog);
		watch->catalog = next;
	}
}

static struct watch watch_script(struct synthetic *s, uint64_t interval_ns, uint64_t end_ns)
{
	struct watch watch = { .s = s, .catalog = catalog_create() };

	watch.live = live_create(watch.catalog, interval_ns, false);
	synthetic_play(s, end_ns, feed, &watch);
	live_destroy(watch.live);
	catalog_destroy(watch.catalog);
	synthetic_destroy(s);
	return watch;
}

static void watch_deinit(struct watch *watch)
{
	vec_for_each(view, &watch->views)
		live_view_destroy(*view);
	vec_deinit(&watch->views);
}

static void views_add_up_to_what_a_scan_of_the_file_says(void **state)
{
	(void)state;
	for (uint64_t seed = 1; seed <= 10; seed++) {
		struct synthetic *written = synthetic_create(), *watched = synthetic_create();
		struct recording recording = { 0 };
		uint64_t expected_ns = 0, seen_ns = 0;

		script_busy_threads(written, seed, 12, 6 * NS_PER_S);
		script_busy_threads(watched, seed, 12, 6 * NS_PER_S);

		const char *path = synthetic_finish(written, 5 * NS_PER_S);
		struct watch watch = watch_script(watched, 2 * NS_PER_S, 5 * NS_PER_S);

		assert_null(scan(&(struct input){ .paths = { &path, 1, 1 } },
				 &(struct scan_visitor){ 0 }, &recording));
		assert_int_equal(watch.views.count, 3);
		assert_int_equal(watch.views.items[1]->duration_ns, 2 * NS_PER_S);
		assert_int_equal(watch.views.items[2]->duration_ns, NS_PER_S);
		vec_for_each(view, &watch.views) {
			vec_for_each(thread, &(*view)->threads) {
				struct totals placed = { 0 };

				vec_for_each(place, &thread->places)
					placed.ns[place->state] += place->ns;
				assert_memory_equal(&placed, &thread->totals, sizeof(placed));
				seen_ns += thread->tid *
					   (placed.ns[0] + 3 * placed.ns[1] + 7 * placed.ns[2]);
			}
		}
		vec_for_each(thread, &recording.threads)
			expected_ns +=
				thread->tid * (thread->totals.ns[0] + 3 * thread->totals.ns[1] +
					       7 * thread->totals.ns[2]);
		assert_int_not_equal(expected_ns, 0);
		assert_int_equal(seen_ns, expected_ns);
		recording_deinit(&recording);
		synthetic_destroy(written);
		watch_deinit(&watch);
	}
}

static struct watch watch_three_threads(void)
{
	struct synthetic *s = synthetic_create();
	thread_id stuck = synthetic_thread(s, 10, 10, "stuck\x1b[2J", -1);
	thread_id reader = synthetic_thread(s, 10, 11, "Reader", 0);
	thread_id writer = synthetic_thread(s, 10, 12, "writer", 0);

	synthetic_block(s, stuck, 99 * NS_PER_S, "main;f;f;f;futex_wait_[k]", REASON_FUTEX,
			"big_lock");
	synthetic_lock_owner(s, stuck, writer);
	for (int second = 0; second < 3; second++) {
		/* The pipe has the most time, though the sleep is the largest on one stack. */
		synthetic_block(s, reader, 400 * NS_PER_MS, "main;nap", REASON_SLEEP, NULL);
		synthetic_block(s, reader, 300 * NS_PER_MS, "main;head", REASON_PIPE, "pipe:[5]")
			->waker =
			(struct waker){ synthetic_task(s, writer), synthetic_stack(s, "main;send"),
					0, WAKER_THREAD };
		synthetic_block(s, reader, 200 * NS_PER_MS, "main;body", REASON_PIPE, "pipe:[5]");
		synthetic_run(s, reader, 100 * NS_PER_MS, "main;parse");
		synthetic_wait(s, writer, 0, 250 * NS_PER_MS, "main;make");
		synthetic_run(s, writer, 750 * NS_PER_MS, "main;make");
	}
	synthetic_checkpoint(s, NS_PER_S)->lost[LOSS_RING_FULL] = 4;
	return watch_script(s, NS_PER_S, 2 * NS_PER_S + NS_PER_MS);
}

static void assert_rows(const struct live_view *view, struct live_selection selection,
			const char *tids)
{
	live_rows rows = { 0 };
	char text[64] = "";

	live_view_select(view, &selection, &rows);
	vec_for_each(row, &rows)
		snprintf(text + strlen(text), 8, "%u ", (*row)->tid);
	assert_string_equal(text, tids);
	vec_deinit(&rows);
}

static void rows_are_sorted_and_filtered(void **state)
{
	struct watch watch = watch_three_threads();
	const struct live_view *view = watch.views.items[1];

	(void)state;
	assert_int_equal(watch.views.count, 2);
	assert_rows(view, (struct live_selection){ 0 }, "12 11 10 ");
	assert_rows(view, (struct live_selection){ .order = LIVE_BY_BLOCKED }, "10 11 12 ");
	assert_rows(view, (struct live_selection){ .order = LIVE_BY_RUNNABLE }, "12 10 11 ");
	assert_rows(view, (struct live_selection){ .order = LIVE_BY_SWITCHES }, "11 12 10 ");
	assert_rows(view, (struct live_selection){ LIVE_BY_NAME, .reversed = true }, "12 10 11 ");
	assert_rows(view, (struct live_selection){ .text = "read" }, "11 ");
	assert_rows(view, (struct live_selection){ .text = "BIG_" }, "10 ");
	assert_rows(view, (struct live_selection){ .text = "pipe" }, "11 ");
	assert_rows(view, (struct live_selection){ .text = "12" }, "12 ");
	assert_rows(view, (struct live_selection){ .text = "sleep" }, "");
	watch_deinit(&watch);
}

static void a_snapshot_names_waits_owners_and_wakers(void **state)
{
	static const char *const expected[] = {
		"4 events lost so far",
		"3 threads; on average 0.85 on-cpu, 0.25 runnable, 1.90 blocked",
		"stuck\\x1b[2J",
		"blocked >2.00 s   futex big_lock\n",
		"blocked: futex big_lock, held by writer (12)\n",
		"          futex_wait_[k]\n          f (3 times)\n          main\n",
		"pipe pipe:[5]\n\n  40.0%",
		"woken by writer (12): 1 wait, 300 ms\n              send\n              main\n",
		"runnable: preempted\n          make\n",
	};
	struct watch watch = watch_three_threads();
	AUTO_FREE char *text = NULL;
	size_t size;
	struct terminal terminal = { .out = open_memstream(&text, &size) };

	(void)state;
	top_print_snapshot(&terminal, watch.views.items[1], &(struct live_selection){ 0 }, true);
	fclose(terminal.out);
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		if (!strstr(text, expected[i]))
			fail_msg("no '%s' in:\n%s", expected[i], text);
	}
	assert_null(strchr(text, '\x1b'));
	watch_deinit(&watch);
}

static void wrapping_counts_columns_and_keeps_characters_whole(void **state)
{
	struct top_lines lines = { .terminal = &(struct terminal){ .width = 24 } };
	char text[128] = "", *end = text;

	(void)state;
	top_lines_add(&lines, STYLE_PLAIN, "/var/lib/data/one/two/日本語.db");
	top_lines_add(&lines, STYLE_PLAIN, "short");
	top_lines_wrap(&lines);
	vec_for_each(span, &lines.spans)
		end = stpcpy(end, span->ends_line ? "\n" : span->text);
	assert_string_equal(text, "/var/lib/data/one/two/日\n            本語.db\nshort\n");
	assert_int_equal(lines.count, 3);
	top_lines_deinit(&lines);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(views_add_up_to_what_a_scan_of_the_file_says),
		cmocka_unit_test(rows_are_sorted_and_filtered),
		cmocka_unit_test(a_snapshot_names_waits_owners_and_wakers),
		cmocka_unit_test(wrapping_counts_columns_and_keeps_characters_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

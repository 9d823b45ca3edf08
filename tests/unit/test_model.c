/* Objects, tasks that are not threads, and spans that are not calls. */
#include "diagnosis_support.h"
#include "store/format1.h"

TEST(the_texts_of_format_1_become_objects_that_read_the_same)
{
	static const struct {
		const char *text;
		enum object_kind kind;
		enum origin origin;
	} cases[] = {
		{ "0x55d0", .kind = OBJECT_FUTEX },
		{ "tcp (0x10)", .kind = OBJECT_FUTEX },
		{ "pipe:[12]", .kind = OBJECT_PIPE },
		{ ".../lib/a (0x10)", .kind = OBJECT_FILE },
		{ "anon_inode:[eventfd]", .kind = OBJECT_ANONYMOUS },
		{ "socket:[3]", .kind = OBJECT_SOCKET },
		{ "unix socket:[3]", .kind = OBJECT_SOCKET },
		{ "unix @bus socket:[7]", .kind = OBJECT_SOCKET },
		{ "udp 0.0.0.0:53", .kind = OBJECT_SOCKET },
		{ "tcp [::]:80", OBJECT_SOCKET, ORIGIN_LISTEN },
		{ "tcp [::1]:80->[::1]:40000", OBJECT_SOCKET, ORIGIN_ACCEPT },
		{ "tcp 10.0.0.1:40000->10.0.0.2:5432", OBJECT_SOCKET, ORIGIN_CONNECT },
		{ "tcp nowhere->", .kind = OBJECT_OTHER },
		{ "pipe:[", .kind = OBJECT_OTHER },
	};
	struct catalog *catalog = catalog_create();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		object_id id = format1_parse_object(catalog, cases[i].text);

		assert_string_equal(catalog_object_text(catalog, id), cases[i].text);
		assert_int_equal(catalog_object(catalog, id)->kind, cases[i].kind);
		assert_int_equal(catalog_object(catalog, id)->origin, cases[i].origin);
	}
	catalog_destroy(catalog);
}

TEST(a_goroutine_has_waits_but_no_thread_time)
{
	SCENE scene = scene_start();
	thread_id thread = scene_thread(&scene, "m", 0), task = scene_thread(&scene, "g", 0);

	synthetic_first_record(scene.s, task)->task_kind = TASK_GOROUTINE;
	synthetic_first_record(scene.s, task)->task_number = UINT64_MAX;
	scene_wait(&scene, task, 300 * MS, "handler", REASON_MUTEX, "mu", thread)
		->cause.sleep_kind = SLEEP_NONE;
	scene_load(&scene, NS_PER_S);
	assert_int_equal(scene.summary.threads.count, 1);
	assert_int_equal(totals_sum(&scene.summary.totals), NS_PER_S);
	assert_int_equal(scene.summary.tasks.groups.count, 1);
	assert_int_equal(scene.summary.tasks.groups.items[0].waits.ns, 300 * MS);
	assert_int_equal(scene.timeline.recording.threads.items[1].task_number, UINT64_MAX);
}

TEST(pauses_overlap_without_limit_and_are_not_calls)
{
	SCENE scene = scene_start();
	thread_id loop = scene_thread(&scene, "loop", 0);

	synthetic_run(scene.s, loop, 10 * MS, "start;serve");
	for (int i = 0; i < 200; i++) {
		struct record_span *span = synthetic_span(scene.s, loop, "pause", 0);

		span->source = SPAN_PAUSE;
		span->object = synthetic_object(scene.s, "tcp 127.0.0.1:80");
	}
	scene_load(&scene, NS_PER_S);

	const struct lane *lane = graph_lane(&scene.graph, 0);

	assert_int_equal(lane->spans.count, 200);
	assert_string_equal(
		catalog_object_text(scene.timeline.recording.catalog, lane->spans.items[0].object),
		"tcp 127.0.0.1:80");
	assert_int_equal(scene.summary.spans.list.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_texts_of_format_1_become_objects_that_read_the_same),
		cmocka_unit_test(a_goroutine_has_waits_but_no_thread_time),
		cmocka_unit_test(pauses_overlap_without_limit_and_are_not_calls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

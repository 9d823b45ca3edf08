/* Which thread and interval `why` explains. */
#include "diagnosis_support.h"

TEST(without_filters_the_longest_wait_is_explained_even_if_idle)
{
	SCENE scene = scene_start();

	scene_chain(&scene, 3);
	scene_load(&scene, 300 * MS);
	scene_ask(&scene, NULL);
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "park"), 300 * MS);
	assert_int_equal(scene.answer.path.segments.items[0].stop, STOP_UNFINISHED);
	assert_says(scene_why_text(&scene), "--no-idle");
	scene.input.filter.no_idle = true;
	scene_ask(&scene, NULL);
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "slow_backend"), 96 * MS);
}

static void add_open_call(struct scene *scene, thread_id thread, int64_t start_ns, int64_t at_ns)
{
	struct record record = { .type = RECORD_OPEN_SPAN };

	record.span = (struct record_span){ thread, synthetic_string(scene->s, "handle"),
					    .start_ns = SYNTHETIC_START_NS + start_ns };
	record.span.spent.ns[STATE_BLOCKED] = at_ns - start_ns;
	synthetic_add(scene->s, at_ns - 1, &record);
}

TEST(an_open_call_counts_if_it_lasts_and_has_outlasted_the_others)
{
	SCENE scene = scene_start();
	thread_id hung = scene_thread(&scene, "hung", 0), left = scene_thread(&scene, "left", 0);
	thread_id busy = scene_thread(&scene, "busy", 0);

	scene_sleep(&scene, hung, 500 * MS, ASLEEP("rest"));
	scene_stuck(&scene, hung, ON_CONDITION("await_answer"), "c", 0);
	add_open_call(&scene, hung, 500 * MS, 1000 * MS);
	add_open_call(&scene, hung, 500 * MS, 2000 * MS);
	add_open_call(&scene, left, 0, 1000 * MS);
	for (int64_t start_ns = 0; start_ns < 1800 * (int64_t)MS; start_ns += 300 * MS) {
		synthetic_run(scene.s, busy, 300 * MS, "start;handle");
		synthetic_span(scene.s, busy, "handle", start_ns);
	}
	add_open_call(&scene, busy, 900 * MS, 1000 * MS);
	add_open_call(&scene, busy, 1800 * MS, 2000 * MS);
	scene_load(&scene, 2000 * MS);

	const struct span_stats *stats = scene.summary.spans.list.items;

	assert_int_equal(stats->calls.count, 7);
	assert_int_equal(stats->unfinished, 1);
	assert_int_equal(stats->max_ns, 1500 * MS);
	assert_says(scene_report_text(&scene), "the longest had not ended after 1.50 s");
	scene_ask(&scene, "handle");
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "await_answer"), 1500 * MS);
	assert_says(scene_why_text(&scene), "call of handle, unfinished, in hung");
}

TEST(the_slowest_call_is_explained_and_a_wrong_name_is_corrected)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);
	struct question question;

	for (int i = 0; i < 5; i++) {
		int64_t start_ns = synthetic_now(scene.s, t);

		scene_sleep(&scene, t, 5 * MS, ASLEEP("usual"));
		if (i == 2)
			scene_sleep(&scene, t, 40 * MS, ASLEEP("miss"));
		synthetic_span(scene.s, t, "handle(int)", start_ns);
	}
	scene_sleep(&scene, t, 100 * MS, ASLEEP("between_calls"));
	scene_load(&scene, 200 * MS);
	scene_ask(&scene, "handle");
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "miss"), 40 * MS);
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "usual"), 5 * MS);

	struct error *error =
		question_choose(&question, &scene.graph, scene.idle, &scene.input.filter, "hnadle");

	assert_says(error->message, "did you mean --span 'handle(int)'");
	error_destroy(error);
}

/* Nine timeouts of an event loop, and a last part that waits longer for a CPU than for work. */
TEST(idle_timeouts_are_no_part_of_the_longest_wait_that_is_not_idle)
{
	SCENE scene = scene_start();
	thread_id loop = scene_thread(&scene, "loop", 0), t = scene_thread(&scene, "t", 0);

	for (int i = 0; i < 9; i++)
		scene_wait(&scene, loop, 100 * MS, "start;poll", REASON_POLL, NULL, 0);
	synthetic_wait(scene.s, loop, MS, 2 * MS, "start;poll")->cause.reason = REASON_POLL;
	scene_wait(&scene, t, 50 * MS, "start;load", REASON_DISK_READ, "/f", 0);
	scene_load(&scene, NS_PER_S);
	scene_ask(&scene, NULL);
	assert_true(scene.answer.question.idle);
	scene.input.filter.no_idle = true;
	scene_ask(&scene, NULL);
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "load"), 50 * MS);
}

TEST(short_idle_waits_do_not_make_a_thread_the_least_idle)
{
	SCENE scene = scene_start();

	scene_brisk_idler(&scene, 200);

	thread_id t = scene_thread(&scene, "t", 0);

	scene_wait(&scene, t, 80 * MS, "start;load", REASON_DISK_READ, "/f", 0);
	scene_stuck(&scene, t, ON_CONDITION("park"), "work", 0);
	scene_load(&scene, 100 * MS);
	scene.input.filter = between(0, 100 * MS);
	scene_ask(&scene, NULL);
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "load"), 80 * MS);
}

TEST(a_name_without_parameters_means_all_of_its_overloads)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	scene_sleep(&scene, t, 5 * MS, ASLEEP("usual"));
	synthetic_span(scene.s, t, "handle(int)", 0);
	scene_sleep(&scene, t, 40 * MS, ASLEEP("miss"));
	synthetic_span(scene.s, t, "handle(long)", 5 * MS);
	scene_load(&scene, 100 * MS);
	scene_ask(&scene, "handle");
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "miss"), 40 * MS);
	scene_ask(&scene, "handle(int)");
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "usual"), 5 * MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(without_filters_the_longest_wait_is_explained_even_if_idle),
		cmocka_unit_test(an_open_call_counts_if_it_lasts_and_has_outlasted_the_others),
		cmocka_unit_test(the_slowest_call_is_explained_and_a_wrong_name_is_corrected),
		cmocka_unit_test(idle_timeouts_are_no_part_of_the_longest_wait_that_is_not_idle),
		cmocka_unit_test(short_idle_waits_do_not_make_a_thread_the_least_idle),
		cmocka_unit_test(a_name_without_parameters_means_all_of_its_overloads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

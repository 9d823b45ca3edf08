/* Requests that queue inside the program: for a helper thread, or for a connection. */
#include "diagnosis_support.h"

enum {
	HANDLERS = 4,
	JOBS = 200
};

enum helper {
	WORKS_IN_TURN,
	DISPATCHES,
	SYNCS,
	READS_PIPE,
	WAKES_ALL
};

/* Each handler waits 40 ms at a time for the helper, which delivers a result every 10 ms. */
static void hand_over(struct scene *scene, enum helper kind)
{
	thread_id helper = scene_thread(scene, "helper", 0);

	for (int i = 0; i < JOBS + HANDLERS; i++)
		if (kind == DISPATCHES)
			scene_poll(scene, helper, 10 * MS);
		else if (kind == SYNCS)
			scene_wait(scene, helper, 10 * MS, "start;flush;fsync", REASON_DISK_SYNC,
				   "/log", 0);
		else
			scene_sleep(scene, helper, 10 * MS, ASLEEP("resize"));
	for (int i = 0; i < HANDLERS; i++) {
		int64_t offset_ns = kind == WAKES_ALL ? i * US : 10 * MS * i;
		thread_id handler = scene_thread(scene, "handler", offset_ns);

		for (int job = 0; job < JOBS / HANDLERS; job++) {
			int64_t start_ns = synthetic_now(scene->s, handler);

			synthetic_run(scene->s, handler, 100 * US, "start;handle;submit");
			if (kind == READS_PIPE)
				scene_wait(scene, handler, 39900 * US,
					   "start;log;write;pipe_write_[k]", REASON_PIPE, NULL,
					   helper);
			else
				scene_wait(scene, handler, 39900 * US, ON_CONDITION("handle"),
					   REASON_FUTEX, NULL, helper);
			scene_request(scene, handler, REQUEST_SERVED, start_ns, 0);
		}
		synthetic_exit(scene->s, handler);
	}
	scene_load(scene, 10 * MS * (JOBS + HANDLERS) + 1);
}

TEST(a_helper_that_never_rests_is_an_exhausted_pool)
{
	SCENE scene = scene_start();

	hand_over(&scene, WORKS_IN_TURN);

	const struct finding *finding = only_finding(&scene, "saturated");

	assert_says(finding->title, "Thread pool exhausted by work in resize");
	assert_in_range(finding->gain.without_ns, 9 * MS, 11 * MS);
}

TEST(a_thread_that_passes_on_answers_is_no_queue)
{
	SCENE scene = scene_start();

	hand_over(&scene, DISPATCHES);
	only_finding(&scene, "quiet");
}

TEST(a_log_writer_that_never_rests_waits_for_the_disk)
{
	SCENE scene = scene_start();

	hand_over(&scene, SYNCS);
	only_finding(&scene, "sync");
}

TEST(a_full_pipe_is_a_slow_reader)
{
	SCENE scene = scene_start();

	hand_over(&scene, READS_PIPE);
	only_finding(&scene, "backpressure");
}

TEST(an_asynchronous_clients_thread_leads_to_the_upstream)
{
	SCENE scene = scene_start();
	thread_id handler = scene_thread(&scene, "handler", 0);
	thread_id selector = scene_thread(&scene, "selector", 0);
	thread_id other = scene_thread(&scene, "other", 0);

	scene_stuck(&scene, other, ON_CONDITION("next_job"), "c", 0);
	for (int i = 0; i < 10; i++) {
		int64_t start_ns = synthetic_now(scene.s, handler);

		scene_wait(&scene, selector, 190 * MS, IN_POLL, REASON_POLL, NULL, other);
		scene_poll(&scene, selector, 10 * MS);
		scene_request(&scene, selector, REQUEST_MADE, start_ns, 0);
		scene_wait(&scene, handler, 200 * MS, ON_CONDITION("ask_stock"), REASON_FUTEX, NULL,
			   selector);
		scene_request(&scene, handler, REQUEST_SERVED, start_ns, 0);
	}
	scene_load(&scene, 2001 * MS);
	only_finding(&scene, "upstream");
	assert_says(scene_screen_text(&scene), "an answer from " DATABASE " in ask_stock");
}

TEST(threads_that_are_woken_together_are_no_queue)
{
	SCENE scene = scene_start();

	hand_over(&scene, WAKES_ALL);
	only_finding(&scene, "quiet");
}

/* An event loop answers every 10 ms, after 40 ms. Its calls upstream end as often, unless they
 * `watch`. */
static void relay(struct scene *scene, uint64_t call_ns, bool watch)
{
	thread_id t = scene_thread(scene, "proxy", 0);

	scene_poll(scene, t, 30 * MS);
	for (int i = 1; i <= JOBS; i++) {
		scene_poll(scene, t, 10 * MS);

		int64_t now_ns = synthetic_now(scene->s, t);
		AUTO_FREE char *client = xasprintf(SERVER "->127.0.0.1:%d", 5000 + i % HANDLERS);

		if (!watch || i % 2)
			scene_request(scene, t, REQUEST_MADE, now_ns - call_ns, 0);
		scene_request(scene, t, REQUEST_SERVED, now_ns - 40 * MS, 0)->socket =
			synthetic_object(scene->s, client);
	}
	scene_load(scene, synthetic_now(scene->s, t) + 1);
}

TEST(requests_queue_for_connections_that_are_always_busy)
{
	SCENE scene = scene_start();

	relay(&scene, 10 * MS, false);

	const struct finding *finding = only_finding(&scene, "pool");

	assert_says(finding->title, "Connection pool exhausted for upstream " DATABASE);
	assert_says(finding->evidence.items[0], "1 connection, nearly always in use");
	assert_in_range(finding->gain.without_ns, 9 * MS, 11 * MS);
}

TEST(a_connection_with_time_to_spare_is_not_what_they_wait_for)
{
	SCENE scene = scene_start();

	relay(&scene, 5 * MS, false);
	only_finding(&scene, "quiet");
}

TEST(a_busy_connection_for_each_request_is_enough)
{
	SCENE scene = scene_start();

	relay(&scene, 30 * MS, false);
	only_finding(&scene, "quiet");
}

TEST(a_busy_connection_that_keeps_its_own_pace_is_not_theirs)
{
	SCENE scene = scene_start();

	relay(&scene, 20 * MS, true);
	only_finding(&scene, "quiet");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_helper_that_never_rests_is_an_exhausted_pool),
		cmocka_unit_test(a_thread_that_passes_on_answers_is_no_queue),
		cmocka_unit_test(a_log_writer_that_never_rests_waits_for_the_disk),
		cmocka_unit_test(a_full_pipe_is_a_slow_reader),
		cmocka_unit_test(an_asynchronous_clients_thread_leads_to_the_upstream),
		cmocka_unit_test(threads_that_are_woken_together_are_no_queue),
		cmocka_unit_test(requests_queue_for_connections_that_are_always_busy),
		cmocka_unit_test(a_connection_with_time_to_spare_is_not_what_they_wait_for),
		cmocka_unit_test(a_busy_connection_for_each_request_is_enough),
		cmocka_unit_test(a_busy_connection_that_keeps_its_own_pace_is_not_theirs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Which delays are problems, what causes them, and the gain. */
#include "diagnosis_support.h"

static void query(struct scene *scene, thread_id thread, uint64_t ns)
{
	scene_wait(scene, thread, ns, "start;list_orders;__recv", REASON_SOCKET, TO_DATABASE, 0)
		->waker.kind = WAKER_SOFTIRQ;
}

/* A proxy whose upstream takes 2 ms, but slow_ns for one request in `every`. */
static void proxy(struct scene *scene, unsigned every, uint64_t slow_ns)
{
	thread_id t = scene_thread(scene, "proxy", 0);

	for (unsigned i = 1; i <= 200; i++) {
		scene_poll(scene, t, 5 * MS);

		int64_t start_ns = synthetic_now(scene->s, t);

		scene_poll(scene, t, i % every ? 2 * MS : slow_ns);
		scene_request(scene, t, REQUEST_MADE, start_ns, 0);
		synthetic_run(scene->s, t, 100 * US, "start;loop;reply");
		scene_request(scene, t, REQUEST_SERVED, start_ns, 0);
	}
	scene_load(scene, synthetic_now(scene->s, t) + 1);
}

TEST(an_event_loops_slow_requests_lead_to_the_upstream)
{
	SCENE scene = scene_start();

	proxy(&scene, 20, 300 * MS);

	const struct finding *finding = only_finding(&scene, "upstream");

	assert_says(finding->title, "Slow upstream " DATABASE ": 10 of 200 requests");
	assert_string_equal(finding->gain.measure, "p99");
	assert_in_range(finding->gain.now_ns, 285 * MS, 315 * MS);
	assert_in_range(finding->gain.without_ns, 90 * US, 110 * US);
}

TEST(a_steady_quick_upstream_is_no_problem)
{
	SCENE scene = scene_start();

	proxy(&scene, 1, 30 * MS);
	assert_says(only_finding(&scene, "quiet")->title, "Nothing is wrong: 200 requests");
}

TEST(one_hiccup_is_no_problem)
{
	SCENE scene = scene_start();

	proxy(&scene, 150, 120 * MS);
	only_finding(&scene, "quiet");
}

TEST(a_queue_for_the_workers_is_the_cause_and_not_what_each_request_does)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "worker", 0);

	for (int i = 0; i < 40; i++) {
		uint64_t queue_ns = MIN(i, 7) * 50 * MS;
		int64_t start_ns = synthetic_now(scene.s, t) - (int64_t)queue_ns;

		query(&scene, t, 50 * MS);
		scene_request(&scene, t, REQUEST_SERVED, start_ns, queue_ns);
	}
	scene_load(&scene, 2001 * MS);

	const struct finding *finding = only_finding(&scene, "saturated");

	assert_string_equal(finding->gain.measure, "p50");
	assert_in_range(finding->gain.without_ns, 47 * MS, 53 * MS);
	assert_says(scene_screen_text(&scene), "an answer from " DATABASE " in list_orders");
	assert_says(scene_report_json(&scene), "\"rule\":\"request\"");
}

TEST(background_waits_do_not_count_beside_healthy_requests)
{
	SCENE scene = scene_start();

	scene_wait(&scene, scene_thread(&scene, "backup", 0), NS_PER_S, "start;save;fsync",
		   REASON_DISK_SYNC, "/f", 0);
	proxy(&scene, 1, 2 * MS);
	only_finding(&scene, "quiet");
}

TEST(a_lock_without_an_owner_that_is_never_released_is_a_hang)
{
	SCENE scene = scene_start();

	for (int i = 0; i < 3; i++)
		scene_stuck(&scene, scene_thread(&scene, "reader", -MS), ON_MUTEX("session;get"),
			    "m", 0);
	scene_stuck(&scene, scene_thread(&scene, "writer", -MS), ON_CONDITION("session;next"), "c",
		    0);
	scene_stuck(&scene, scene_thread(&scene, "helper", -MS), ON_CONDITION("park"), "d", 0);
	scene_load(&scene, NS_PER_S);
	assert_says(only_finding(&scene, "hang")->title, "3 threads have been waiting for a lock");
	assert_says(scene_screen_text(&scene),
		    "waiters: writer (tid 104) waited on condition c in next.");
}

TEST(a_jam_from_before_the_recording_counts_though_it_ends)
{
	SCENE scene = scene_start();
	thread_id holder = scene_thread(&scene, "holder", 0);

	scene_sleep(&scene, holder, 1100 * MS, ASLEEP("think"));
	scene_wait(&scene, scene_thread(&scene, "reader", -MS), 1101 * MS, ON_MUTEX("get"),
		   REASON_FUTEX, "m", holder);
	proxy(&scene, 1, 2 * MS);
	only_finding(&scene, "hang");
	assert_says(scene_screen_text(&scene), "Holder: holder (tid 101) slept in think");
}

/* A step that runs alone, and then two side by side. */
static void build(struct scene *scene, uint64_t serial_ns)
{
	thread_id make = synthetic_thread(scene->s, 100, 100, "make", 0);
	thread_id generator = synthetic_thread(scene->s, 101, 101, "generate", 1), cc = 0;

	synthetic_info(scene->s)->launched = true;
	synthetic_run(scene->s, generator, serial_ns, "start;generate");
	synthetic_exit(scene->s, generator);
	scene_wait(scene, make, serial_ns, "start;wait", REASON_CHILD, NULL, generator);
	for (uint32_t pid = 102; pid < 104; pid++) {
		cc = synthetic_thread(scene->s, pid, pid, "cc", (int64_t)serial_ns);
		synthetic_run(scene->s, cc, 500 * MS, "start;compile");
		synthetic_exit(scene->s, cc);
	}
	scene_wait(scene, make, 500 * MS, "start;wait", REASON_CHILD, NULL, cc);
	synthetic_exit(scene->s, make);
	scene_load(scene, serial_ns + 501 * MS);
}

TEST(a_serial_step_is_found_in_a_parallel_command)
{
	SCENE scene = scene_start();

	build(&scene, 1500 * MS);

	const struct finding *finding = only_finding(&scene, "serial");

	assert_says(finding->title, "Serial step in generate");
	assert_in_range(finding->gain.without_ns, 495 * MS, 505 * MS);
	assert_in_range(100 * scene.summary.launch.parallelism, 124, 126);
}

TEST(a_command_that_computes_on_all_cpus_is_healthy)
{
	SCENE scene = scene_start();

	build(&scene, 20 * MS);
	assert_says(only_finding(&scene, "quiet")->title, "the command took 520 ms");
}

TEST(an_evenly_slow_upstream_is_named_but_not_judged)
{
	SCENE scene = scene_start();

	proxy(&scene, 1, 70 * MS);
	assert_says(only_finding(&scene, "quiet")->title, "The recording cannot tell");
	assert_says(scene_screen_text(&scene), "an answer from " DATABASE);
}

/* Full recording begins at 3 s, after a sleep of 200 ms or before it. */
static struct scene sleep_around_a_trigger(uint64_t sleeps_at_ns)
{
	struct scene scene = scene_start();
	thread_id t = scene_thread(&scene, "server", 0);

	synthetic_info(scene.s)->sample_only = true;
	synthetic_add(scene.s, 3 * NS_PER_S + 1,
		      &(struct record){ RECORD_DETAIL,
					.detail = { .time_ns = SYNTHETIC_START_NS + 3 * NS_PER_S,
						    .threshold_ns = MS } });
	scene_poll(&scene, t, sleeps_at_ns);
	scene_sleep(&scene, t, 200 * MS, ASLEEP("debug"));
	for (int i = 0; i < 100; i++) {
		scene_poll(&scene, t, 9 * MS);

		int64_t start_ns = synthetic_now(scene.s, t);

		synthetic_run(scene.s, t, MS, "start;loop;reply");
		scene_request(&scene, t, REQUEST_SERVED, start_ns, 0);
	}
	return scene;
}

TEST(requests_after_a_trigger_do_not_hide_the_wait_that_fired_it)
{
	SCENE scene = sleep_around_a_trigger(2800 * MS);

	scene_load(&scene, 4000 * MS + 1);
	assert_says(only_finding(&scene, "sleep")->title, "Sleep in debug");
}

TEST(a_wait_after_a_trigger_is_judged_by_the_requests)
{
	SCENE scene = sleep_around_a_trigger(3100 * MS);

	scene_load(&scene, 4300 * MS + 1);
	only_finding(&scene, "quiet");
}

TEST(a_pause_s_requester_is_named_though_the_longest_one_does_not_show_it)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "server", 0), vm = scene_thread(&scene, "VM Thread", 0);
	thread_id janitor = scene_thread(&scene, "janitor", 0);

	for (int i = 1; i <= 150; i++) {
		scene_poll(&scene, t, 5 * MS);

		int64_t start_ns = synthetic_now(scene.s, t);
		struct record_pause pause = {
			.start_ns = SYNTHETIC_START_NS + start_ns,
			.duration_ns = (400 - i) * MS,
			.pid = 100,
			.thread = vm,
			.requester = i == 150 ? janitor : 0,
			.stack = i == 150 ? synthetic_stack(scene.s, "start;purge") : 0,
			.operation = synthetic_string(scene.s, "G1CollectFull"),
			.runtime = RUNTIME_JVM,
			.collects_garbage = true
		};

		if (i % 50 == 0) {
			scene_wait(&scene, t, pause.duration_ns, ON_MUTEX("handle"), REASON_FUTEX,
				   NULL, vm);
			synthetic_add(scene.s, synthetic_now(scene.s, t),
				      &(struct record){ RECORD_PAUSE, .pause = pause });
		}
		synthetic_run(scene.s, t, MS, "start;loop;reply");
		scene_request(&scene, t, REQUEST_SERVED, start_ns, 0);
	}
	scene_load(&scene, synthetic_now(scene.s, t) + 1);
	assert_says(scene_screen_text(&scene), "Set off by: janitor (tid 103) in purge");
}

TEST(a_long_poll_is_no_problem_even_on_a_busy_loop)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "redis", 0);

	for (int i = 0; i < 100; i++) {
		scene_poll(&scene, t, 4 * MS);
		synthetic_run(scene.s, t, 6 * MS, "start;loop;get");
		scene_request(&scene, t, REQUEST_SERVED, synthetic_now(scene.s, t) - 6 * MS, 0);
	}
	scene_request(&scene, t, REQUEST_SERVED, 1, 0)->socket =
		synthetic_object(scene.s, SERVER "->127.0.0.1:5000");
	scene_load(&scene, 1011 * MS);
	assert_says(only_finding(&scene, "quiet")->title, "cannot tell: 1 of 101 requests");
}

TEST(a_loop_that_waits_for_a_cpu_before_the_answer_comes_is_not_the_cause)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "proxy", 0);

	for (int i = 0; i < 10; i++) {
		int64_t start_ns = synthetic_now(scene.s, t);

		synthetic_wait(scene.s, t, 0, 150 * MS, "start;loop;reply");
		scene_poll(&scene, t, 50 * MS);
		scene_request(&scene, t, REQUEST_MADE, start_ns, 0);
		scene_request(&scene, t, REQUEST_SERVED, start_ns, 0);
	}
	scene_load(&scene, 2001 * MS);
	only_finding(&scene, "upstream");
}

/* Queries of 20 ms, most of which goes into testing rows that `reader` has fetched. */
static void database(struct scene *scene, const char *reader)
{
	thread_id t = scene_thread(scene, "session", 0);

	for (int i = 0; i < 40; i++) {
		scene_poll(scene, t, 5 * MS);

		int64_t start_ns = synthetic_now(scene->s, t);

		synthetic_run(scene->s, t, 4 * MS, reader);
		synthetic_run(scene->s, t, 16 * MS, "start;ExecScan;ExecInterpExpr");
		scene_request(scene, t, REQUEST_SERVED, start_ns, 0);
	}
	scene_load(scene, 1001 * MS);
}

TEST(a_table_scan_is_a_problem_where_the_same_time_in_an_index_is_not)
{
	SCENE scan = scene_start();
	SCENE indexed = scene_start();

	database(&scan, "start;ExecScan;heap_getnextslot");
	assert_in_range(only_finding(&scan, "table-scan")->gain.without_ns, 0, MS);
	database(&indexed, "start;ExecScan;index_getnext_slot");
	only_finding(&indexed, "quiet");
}

TEST(the_gain_includes_the_queue_behind_the_cause)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "worker", 0);

	for (int i = 0; i < 20; i++) {
		uint64_t queue_ns = i ? 40 * MS : 0;
		int64_t start_ns = synthetic_now(scene.s, t) - (int64_t)queue_ns;

		scene_wait(&scene, t, 100 * MS, "start;save;fsync", REASON_DISK_SYNC, "/f", 0);
		scene_request(&scene, t, REQUEST_SERVED, start_ns, queue_ns);
	}
	scene_load(&scene, 2001 * MS);
	assert_in_range(only_finding(&scene, "sync")->gain.without_ns, 0, MS);
}

TEST(a_command_that_only_waited_for_input_is_not_called_healthy)
{
	SCENE scene = scene_start();
	thread_id t = synthetic_thread(scene.s, 100, 100, "cat", 0);

	synthetic_info(scene.s)->launched = true;
	synthetic_run(scene.s, t, MS, "start;open");
	scene_wait(&scene, t, 900 * MS, "start;__read", REASON_TERMINAL, NULL, 0)->waker.kind =
		WAKER_IRQ;
	synthetic_exit(scene.s, t);
	scene_load(&scene, 902 * MS);
	assert_says(only_finding(&scene, "quiet")->title, "cannot tell: the command took 901 ms");
}

TEST(findings_are_the_same_whatever_state_is_shown)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	synthetic_wait(scene.s, t, 0, 900 * MS, "start;work")->cpu_holder =
		(struct task){ .pid = 7, .tid = 7, .comm = synthetic_string(scene.s, "backup") };
	scene.input.filter.states = 1U << STATE_ON_CPU;
	scene_load(&scene, NS_PER_S);
	assert_says(only_finding(&scene, "run-queue")->evidence.items[0], "backup (pid 7");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_event_loops_slow_requests_lead_to_the_upstream),
		cmocka_unit_test(a_steady_quick_upstream_is_no_problem),
		cmocka_unit_test(requests_after_a_trigger_do_not_hide_the_wait_that_fired_it),
		cmocka_unit_test(a_wait_after_a_trigger_is_judged_by_the_requests),
		cmocka_unit_test(
			a_pause_s_requester_is_named_though_the_longest_one_does_not_show_it),
		cmocka_unit_test(a_long_poll_is_no_problem_even_on_a_busy_loop),
		cmocka_unit_test(one_hiccup_is_no_problem),
		cmocka_unit_test(
			a_queue_for_the_workers_is_the_cause_and_not_what_each_request_does),
		cmocka_unit_test(background_waits_do_not_count_beside_healthy_requests),
		cmocka_unit_test(a_lock_without_an_owner_that_is_never_released_is_a_hang),
		cmocka_unit_test(a_jam_from_before_the_recording_counts_though_it_ends),
		cmocka_unit_test(a_serial_step_is_found_in_a_parallel_command),
		cmocka_unit_test(a_command_that_computes_on_all_cpus_is_healthy),
		cmocka_unit_test(an_evenly_slow_upstream_is_named_but_not_judged),
		cmocka_unit_test(
			a_loop_that_waits_for_a_cpu_before_the_answer_comes_is_not_the_cause),
		cmocka_unit_test(a_table_scan_is_a_problem_where_the_same_time_in_an_index_is_not),
		cmocka_unit_test(the_gain_includes_the_queue_behind_the_cause),
		cmocka_unit_test(a_command_that_only_waited_for_input_is_not_called_healthy),
		cmocka_unit_test(findings_are_the_same_whatever_state_is_shown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

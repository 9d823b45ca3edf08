/* Cycles that are deadlocks, and those that only look so. */
#include "diagnosis_support.h"

/* Thread 1 waits for thread 2 for ever; the test says what thread 2 does. */
static struct scene half_a_cycle(int64_t start_ns)
{
	struct scene scene = scene_start();
	thread_id transfer = scene_thread(&scene, "transfer", start_ns);

	scene_stuck(&scene, transfer, ON_MUTEX("transfer"), "journal_lock",
		    scene_thread(&scene, "audit", start_ns));
	return scene;
}

static size_t deadlocks_until(struct scene *scene, uint64_t end_ns)
{
	scene_load(scene, end_ns);
	return scene->summary.deadlocks.list.count;
}

TEST(a_cycle_from_before_the_recording_is_the_first_finding)
{
	SCENE scene = half_a_cycle(-(int64_t)NS_PER_S);

	scene_stuck(&scene, 2, ON_MUTEX("audit"), "accounts_lock", 1);
	scene_stuck(&scene, scene_thread(&scene, "victim", 0), ON_MUTEX("late"), "journal_lock", 2);
	assert_int_equal(deadlocks_until(&scene, 5 * MS), 1);
	assert_says(scene_report_json(&scene), "\"tids\":[101,102]");
	assert_says(
		scene_report_text(&scene),
		"1. Deadlock: 2 threads wait for each other's locks, since before the recording. "
		"transfer (tid 101) waits for journal_lock, held by audit (tid 102). "
		"Stack: pthread_mutex_lock <- transfer");
}

TEST(a_cycle_of_three_and_a_thread_that_locks_twice_are_two_deadlocks)
{
	SCENE scene = half_a_cycle(0);
	thread_id third = scene_thread(&scene, "third", 0),
		  alone = scene_thread(&scene, "alone", 0);

	scene_stuck(&scene, 2, ON_MUTEX("audit"), "b", third);
	scene_stuck(&scene, third, ON_MUTEX("third"), "c", 1);
	scene_stuck(&scene, alone, ON_MUTEX("again"), "d", alone);
	assert_int_equal(deadlocks_until(&scene, NS_PER_S), 2);
	assert_int_equal(scene.summary.deadlocks.list.items[0].waits.count, 3);
	assert_int_equal(scene.summary.deadlocks.list.items[1].waits.count, 1);
}

TEST(a_cycle_that_ends_in_a_kill_is_a_deadlock)
{
	for (int seen_to_exit = 0; seen_to_exit <= 1; seen_to_exit++) {
		SCENE scene = scene_start();

		scene_thread(&scene, "a", 0);
		scene_thread(&scene, "b", 0);
		for (thread_id t = 1; t <= 2; t++) {
			scene_wait(&scene, t, 1500 * MS, ON_MUTEX("get"), REASON_FUTEX, "m", 0)
				->waker =
				(struct waker){ .kind = WAKER_THREAD,
						.stack = synthetic_stack(scene.s, KILLING) };
			synthetic_lock_owner(scene.s, t, 3 - t);
			if (seen_to_exit)
				synthetic_exit(scene.s, t);
		}
		assert_int_equal(deadlocks_until(&scene, (seen_to_exit ? 1600 : 1505) * MS), 1);
	}
}

TEST(a_wait_with_a_timeout_breaks_the_cycle)
{
	SCENE scene = half_a_cycle(0);

	scene_stuck(&scene, 2, ON_MUTEX("audit"), "accounts_lock", 1)->cause.timed = true;
	assert_int_equal(deadlocks_until(&scene, NS_PER_S), 0);
}

TEST(a_wait_that_ended_was_no_deadlock_also_in_a_range_before_its_end)
{
	for (int narrow = 0; narrow <= 1; narrow++) {
		SCENE scene = half_a_cycle(0);

		scene_wait(&scene, 2, 1500 * MS, ON_MUTEX("audit"), REASON_FUTEX, "accounts_lock",
			   scene_thread(&scene, "rescuer", 0));
		synthetic_lock_owner(scene.s, 2, 1);
		if (narrow)
			scene.input.filter = between(0, 1200 * MS);
		assert_int_equal(deadlocks_until(&scene, 2 * NS_PER_S), 0);
	}
}

TEST(a_thread_that_blocked_while_the_owners_were_read_proves_nothing)
{
	SCENE scene = half_a_cycle(0);

	synthetic_run(scene.s, 2, NS_PER_S - 2 * MS, "start;audit");
	scene_stuck(&scene, 2, ON_MUTEX("audit"), "accounts_lock", 1);
	assert_int_equal(deadlocks_until(&scene, NS_PER_S), 0);
}

TEST(a_chain_to_a_thread_that_waits_for_something_else_is_no_cycle)
{
	SCENE scene = half_a_cycle(0);

	scene_stuck(&scene, 2, ON_CONDITION("audit"), "ready", 0);
	assert_int_equal(deadlocks_until(&scene, NS_PER_S), 0);
	assert_says(scene_report_text(&scene), "Holder: audit (tid 102) waited on condition");
}

TEST(a_filter_keeps_the_cycles_of_its_threads)
{
	for (uint32_t tid = 102; tid <= 103; tid++) {
		SCENE scene = half_a_cycle(0);

		scene_stuck(&scene, 2, ON_MUTEX("audit"), "accounts_lock", 1);
		scene_thread(&scene, "other", 0);
		vec_push(&scene.input.filter.tids, tid);
		assert_int_equal(deadlocks_until(&scene, NS_PER_S), tid == 102);
	}
}

TEST(the_command_of_a_deadlock_passes_over_a_longer_wait_before_it)
{
	SCENE scene = scene_start();
	thread_id a = scene_thread(&scene, "a", 0), b = scene_thread(&scene, "b", 0);

	scene_sleep(&scene, a, 900 * MS, ASLEEP("nap"));
	scene_sleep(&scene, b, 900 * MS, ASLEEP("nap"));
	scene_stuck(&scene, a, ON_MUTEX("transfer"), "journal_lock", b);
	scene_stuck(&scene, b, ON_MUTEX("audit"), "accounts_lock", a);
	assert_int_equal(deadlocks_until(&scene, NS_PER_S), 1);
	assert_says(scene.findings.list.items[0].command, "--tid 101 --time 0.900000,1.000000");
}

TEST(a_monitors_own_timeout_does_not_break_the_cycle)
{
	SCENE scene = half_a_cycle(0);
	const char *stack =
		"start;audit;ObjectMonitor::enter;pthread_cond_timedwait;futex_wait_[k]";

	scene_wait(&scene, 2, 300 * MS, stack, REASON_FUTEX, "accounts_lock", 0)->cause.timed =
		true;
	scene_stuck(&scene, 2, stack, "accounts_lock", 1)->cause.timed = true;
	assert_int_equal(deadlocks_until(&scene, NS_PER_S), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cycle_from_before_the_recording_is_the_first_finding),
		cmocka_unit_test(a_cycle_of_three_and_a_thread_that_locks_twice_are_two_deadlocks),
		cmocka_unit_test(a_cycle_that_ends_in_a_kill_is_a_deadlock),
		cmocka_unit_test(a_wait_with_a_timeout_breaks_the_cycle),
		cmocka_unit_test(a_wait_that_ended_was_no_deadlock_also_in_a_range_before_its_end),
		cmocka_unit_test(a_thread_that_blocked_while_the_owners_were_read_proves_nothing),
		cmocka_unit_test(a_chain_to_a_thread_that_waits_for_something_else_is_no_cycle),
		cmocka_unit_test(a_filter_keeps_the_cycles_of_its_threads),
		cmocka_unit_test(the_command_of_a_deadlock_passes_over_a_longer_wait_before_it),
		cmocka_unit_test(a_monitors_own_timeout_does_not_break_the_cycle),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The path that `why` finds, and how it tells it. */
#include "diagnosis_support.h"

#define START SYNTHETIC_START_NS

static void ask_about_first_thread(struct scene *scene, uint64_t end_ns)
{
	vec_push(&scene->input.filter.tids, 101);
	scene_load(scene, end_ns);
	scene_ask(scene, NULL);
}

TEST(wakers_are_followed_across_threads_and_processes)
{
	SCENE scene = scene_start();

	scene_chain(&scene, 3);
	ask_about_first_thread(&scene, 300 * MS);
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "slow_backend"), 96 * MS);
	assert_int_equal(scene.answer.path.links.count, 2);
	assert_says(
		scene_why_text(&scene),
		"request (tid 101) waited 98.0 ms for lock cache_lock in read_cache, released by "
		"holder (tid 102), which waited to read pipe:[7] in refresh, woken by backend "
		"(tid 200), which slept in slow_backend (98% of the time).");
	assert_says(scene.text, "the sleep ran its course");
	assert_does_not_say(scene.text, "--threshold");
}

TEST(a_range_is_explained_by_wake_ups_that_come_after_it)
{
	SCENE scene = scene_start();

	scene_chain(&scene, 3);
	scene_load(&scene, 300 * MS);
	scene.input.filter = between(110 * MS, 150 * MS);
	scene_ask(&scene, NULL);
	assert_int_equal(scene.answer.question.interval.from_ns, START + 110 * MS);
	assert_int_equal(scene.answer.question.thread, 0);
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "slow_backend"), 40 * MS);
}

TEST(work_on_the_path_carries_its_stacks)
{
	SCENE scene = scene_start();
	thread_id waiter = scene_thread(&scene, "waiter", 0), hog = scene_thread(&scene, "hog", 0);

	for (int i = 0; i < 100; i++)
		synthetic_run(scene.s, hog, MS, i < 70 ? "start;compress" : "start;checksum");
	scene_wait(&scene, waiter, 100 * MS, ON_MUTEX("get"), REASON_FUTEX, "m", hog);
	ask_about_first_thread(&scene, 200 * MS);
	assert_in_range(scene_path_ns(&scene, PATH_ON_CPU, "compress"), 69 * MS, 71 * MS);
	assert_in_range(scene_path_ns(&scene, PATH_ON_CPU, "checksum"), 29 * MS, 31 * MS);
	assert_says(scene_why_text(&scene), "which ran on a CPU, mostly in compress");
}

TEST(a_wait_split_by_a_timeout_a_preemption_and_a_signal_is_one)
{
	SCENE scene = scene_start();
	thread_id waiter = scene_thread(&scene, "waiter", 0),
		  slow = scene_thread(&scene, "slow", 0);
	thread_id bystander = scene_thread(&scene, "bystander", 0);

	scene_sleep(&scene, slow, 1800 * MS, ASLEEP("dawdle"));
	scene_wait(&scene, waiter, NS_PER_S, ON_MUTEX("get"), REASON_FUTEX, "m", 0);
	synthetic_wait(scene.s, waiter, 0, 400 * MS, "start;get");
	scene_wait(&scene, waiter, 200 * MS, ON_MUTEX("get"), REASON_FUTEX, "m", bystander)
		->waker.stack = synthetic_stack(scene.s, KILLING);
	scene_wait(&scene, waiter, 201 * MS, "start;get;pthread_mutex_lock;restart_[k]",
		   REASON_FUTEX, "m", slow);
	scene_sleep(&scene, waiter, 1500 * MS, ASLEEP("longer_than_any_part"));
	ask_about_first_thread(&scene, 4 * NS_PER_S);
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "dawdle"), 1800 * MS);
	assert_int_equal(scene.summary.locks.list.items[0].count, 1);
	assert_int_equal(scene.summary.locks.list.items[0].max_ns, 1401 * MS);
}

TEST(only_the_two_futexes_of_one_condition_are_one_object)
{
	static const struct {
		const char *resumed_on;
		uint64_t explained_ns;
	} cases[] = { { "box+0x2c (0x102c)", 300 * MS }, { "box+0x58 (0x1058)", 200 * MS } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCENE scene = scene_start();
		thread_id waiter = scene_thread(&scene, "waiter", 0);
		thread_id slow = scene_thread(&scene, "slow", 0);

		scene_sleep(&scene, slow, 300 * MS, ASLEEP("dawdle"));
		scene_wait(&scene, waiter, 100 * MS, ON_CONDITION("ask"), REASON_FUTEX,
			   "box+0x28 (0x1028)", 0);
		scene_wait(&scene, waiter, 201 * MS, ON_CONDITION("ask"), REASON_FUTEX,
			   cases[i].resumed_on, slow);
		ask_about_first_thread(&scene, 400 * MS);
		assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "dawdle"),
				 cases[i].explained_ns);
	}
}

TEST(other_waits_in_a_row_stay_apart)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0), other = scene_thread(&scene, "other", 0);

	for (int i = 0; i < 3; i++)
		scene_sleep(&scene, t, 50 * MS, ASLEEP("pace"));
	for (int i = 0; i < 3; i++)
		scene_wait(&scene, t, 50 * MS, ON_MUTEX("get"), REASON_FUTEX, "m", other);
	scene_wait(&scene, t, 50 * MS, ON_CONDITION("ask"), REASON_FUTEX, "one", 0);
	scene_wait(&scene, t, 50 * MS, ON_CONDITION("ask"), REASON_FUTEX, "two", 0);
	synthetic_run(scene.s, t, 30 * MS, "start;work");
	scene_wait(&scene, t, 60 * MS, ON_CONDITION("ask"), REASON_FUTEX, "two", 0);
	ask_about_first_thread(&scene, NS_PER_S);
	assert_int_equal(scene.answer.question.interval.from_ns, START + 430 * MS);
	assert_says(scene_why_text(&scene), "a timeout ended the wait");
}

TEST(a_waker_that_acts_on_a_timeout_is_not_explained_by_what_comes_later)
{
	SCENE scene = scene_start();
	thread_id waiter = scene_thread(&scene, "waiter", 0),
		  loop = scene_thread(&scene, "loop", 0);
	thread_id innocent = scene_thread(&scene, "innocent", 0);

	scene_wait(&scene, loop, 100 * MS, "start;cron;poll", REASON_POLL, NULL, 0);
	synthetic_run(scene.s, loop, 2 * MS, "start;cron");
	scene_wait(&scene, loop, 50 * MS, "start;cron;poll", REASON_POLL, NULL, innocent);
	scene_wait(&scene, waiter, 101 * MS, ON_CONDITION("ask"), REASON_FUTEX, "c", loop);
	ask_about_first_thread(&scene, 200 * MS);
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "cron"), 100 * MS);
	assert_int_equal(scene.answer.path.segments.items[0].stop, STOP_TIMER);
}

TEST(before_a_thread_was_born_its_parent_is_followed)
{
	SCENE scene = scene_start();
	thread_id waiter = scene_thread(&scene, "waiter", 0);
	thread_id parent = scene_thread(&scene, "parent", 0);
	thread_id child = scene_thread(&scene, "child", 70 * MS);

	synthetic_first_record(scene.s, child)->parent = parent;
	scene_sleep(&scene, parent, 69 * MS, ASLEEP("hesitate"));
	synthetic_run(scene.s, child, 30 * MS, "start;answer");
	scene_wait(&scene, waiter, 100 * MS, ON_CONDITION("ask"), REASON_FUTEX, "c", child);
	ask_about_first_thread(&scene, 200 * MS);
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "hesitate"), 69 * MS);
	assert_int_equal(scene_path_ns(&scene, PATH_ON_CPU, "answer"), 30 * MS);
	assert_says(scene_why_text(&scene), "which was yet to be started by parent (tid 102)");
}

TEST(time_of_a_waker_that_was_not_recorded_stays_with_the_waiter)
{
	SCENE scene = scene_start();
	thread_id waiter = scene_thread(&scene, "waiter", 0);
	thread_id late = scene_thread(&scene, "late", 70 * MS);

	scene_wait(&scene, waiter, 100 * MS, ON_CONDITION("ask"), REASON_FUTEX, "c", late);
	ask_about_first_thread(&scene, 200 * MS);
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "ask"), 70 * MS);
	assert_says(scene_why_text(&scene), "was not being recorded then");
}

TEST(a_waker_outside_the_target_is_named)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	scene_wait(&scene, t, 90 * MS, "start;get;__read", REASON_PIPE, "pipe:[1]", 0)->waker =
		(struct waker){
			.kind = WAKER_THREAD,
			.task = { .pid = 77, .tid = 78, .comm = synthetic_string(scene.s, "psql") }
		};
	ask_about_first_thread(&scene, 100 * MS);
	assert_says(scene_why_text(&scene), "psql (tid 78, not recorded) ended the wait");
	assert_says(scene.text, "(-p 77)");
}

TEST(short_waits_are_mixed_and_ask_for_a_lower_threshold)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	for (int i = 0; i < 100; i++) {
		synthetic_run(scene.s, t, 200 * US, "start;ping");
		synthetic_short_wait(scene.s, t, 700 * US, 100 * US, "start;ping;__read");
	}
	ask_about_first_thread(&scene, 100 * MS);
	assert_int_equal(scene_path_ns(&scene, PATH_MIXED, "__read"), 100 * MS);
	assert_totals(&scene.answer.path.segments.items[0].spent, 20 * MS, 10 * MS, 70 * MS);
	assert_says(scene_why_text(&scene), "lower --threshold");
}

TEST(short_waits_between_much_work_are_not_called_running)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	for (int i = 0; i < 100; i++) {
		synthetic_run(scene.s, t, 600 * US, "start;compute");
		synthetic_short_wait(scene.s, t, 400 * US, 0, "start;query;__read");
	}
	ask_about_first_thread(&scene, 100 * MS);
	assert_int_equal(scene_path_ns(&scene, PATH_ON_CPU, "compute"), 60 * MS);
	assert_int_equal(scene_path_ns(&scene, PATH_MIXED, "query"), 40 * MS);
	assert_says(scene_why_text(&scene), "lower --threshold");
}

TEST(a_lock_that_is_never_released_leads_to_its_owner)
{
	SCENE scene = scene_start();
	thread_id waiter = scene_thread(&scene, "waiter", 0);
	thread_id owner = scene_thread(&scene, "owner", 0);

	scene_stuck(&scene, waiter, ON_MUTEX("get"), "m", owner);
	scene_sleep(&scene, owner, 10 * NS_PER_S, ASLEEP("forget"));
	ask_about_first_thread(&scene, NS_PER_S);
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "forget"), NS_PER_S);
	assert_says(scene_why_text(&scene), "held by owner (tid 102), which slept in forget");
}

TEST(a_cycle_ends_the_path)
{
	SCENE scene = scene_start();
	thread_id a = scene_thread(&scene, "a", 0), b = scene_thread(&scene, "b", 0);

	scene_stuck(&scene, a, ON_MUTEX("one"), "m", b);
	scene_stuck(&scene, b, ON_MUTEX("two"), "n", a);
	ask_about_first_thread(&scene, NS_PER_S);
	assert_int_equal(scene.answer.path.segments.items[0].stop, STOP_CYCLE);
	assert_says(scene_why_text(&scene), "this is a deadlock");
	assert_int_equal(group_delay_ns(scene_waits_in(&scene, "one")), NS_PER_S);
}

TEST(a_convoy_is_told_as_one_wait)
{
	SCENE scene = scene_start();
	thread_id threads[20];

	for (int i = 0; i < 20; i++) {
		AUTO_FREE char *name = xasprintf("worker-%d", i);

		threads[i] = scene_thread(&scene, name, 0);
	}
	for (int i = 0; i < 20; i++) {
		if (i < 19)
			scene_wait(&scene, threads[i], (19 - i) * (10 * MS), ON_MUTEX("get"),
				   REASON_FUTEX, "m", threads[i + 1]);
		scene_sleep(&scene, threads[i], 10 * MS - 1, ASLEEP("write_log"));
	}
	ask_about_first_thread(&scene, 300 * MS);
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "write_log"), 19 * (10 * MS - 1));
	assert_says(scene_why_text(&scene),
		    "worker-* threads slept in write_log (100% of the time)");
}

static uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	*seed = hash_mix(*seed, 1);
	return *seed % limit;
}

static void add_random_step(struct scene *scene, thread_id thread, uint64_t *seed)
{
	static const char *const stacks[] = { ON_MUTEX("get"), ON_CONDITION("ask"), ASLEEP("nap"),
					      KILLING, NULL };
	const char *stack = stacks[random_below(seed, ARRAY_SIZE(stacks))];
	uint64_t ns = 1 + random_below(seed, 200 * MS);
	struct record_wait *wait;

	switch (random_below(seed, 6)) {
	case 0:
		synthetic_run(scene->s, thread, ns, stack);
		break;
	case 1:
		synthetic_short_wait(scene->s, thread, ns % MS, ns % (100 * US) + 1, stack);
		break;
	case 2:
		synthetic_wait(scene->s, thread, 0, ns, stack);
		break;
	default:
		wait = scene_wait(scene, thread, ns, stack, random_below(seed, REASON_COUNT), "m",
				  random_below(seed, scene->thread_count + 1));
		wait->waker.stack = synthetic_stack(scene->s, stacks[random_below(seed, 5)]);
		synthetic_lock_owner(scene->s, thread, random_below(seed, scene->thread_count + 1));
	}
}

/* Wakers here are arbitrary, as in a forged file: they may be asleep, unborn or the thread itself.
 */
TEST(any_recording_gives_paths_that_tile_and_tables_that_add_up)
{
	for (uint64_t round = 1; round <= 60; round++) {
		SCENE scene = scene_start();
		uint64_t seed = round, waited_ns = 0;

		for (int i = 0; i < 6; i++) {
			thread_id thread = scene_thread(&scene, i % 2 ? "odd" : "even",
							(int64_t)random_below(&seed, 600 * MS) -
								(int64_t)(300 * MS));

			synthetic_first_record(scene.s, thread)->parent = random_below(&seed, 7);
		}
		for (int step = 0; step < 200; step++)
			add_random_step(&scene, 1 + step % 6, &seed);
		scene_load(&scene, 2500 * MS);
		vec_for_each(group, &scene.summary.waits.waits)
			waited_ns += group_total_ns(group);
		assert_int_equal(waited_ns + scene.summary.cpu.all.ns,
				 totals_sum(&scene.summary.totals));
		assert_says(scene_report_text(&scene), "6 threads");
		scene_ask(&scene, NULL);
		assert_says(scene_why_text(&scene), "Critical path");
		scene.input.filter = between(random_below(&seed, NS_PER_S), 2 * NS_PER_S);
		scene_ask(&scene, NULL);
		assert_says(scene_why_text(&scene), "Critical path");
	}
}

TEST(each_stop_has_only_its_own_time)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);
	thread_id a = scene_thread(&scene, "cache", 0), b = scene_thread(&scene, "database", 0);

	scene_sleep(&scene, a, 60 * MS, ASLEEP("nap"));
	scene_wait(&scene, t, 60 * MS, ON_MUTEX("get"), REASON_FUTEX, "m", a);
	synthetic_run(scene.s, b, 60 * MS, "start;work");
	scene_wait(&scene, b, 40 * MS, "start;ask", REASON_POLL, NULL, 0);
	scene_wait(&scene, t, 40 * MS, ON_MUTEX("put"), REASON_FUTEX, "n", b);
	vec_push(&scene.input.filter.tids, 101);
	scene_load(&scene, 200 * MS);
	scene.input.filter.to = (struct time_bound){ TIME_OFFSET, 100 * MS };
	scene_ask(&scene, NULL);
	assert_says(scene_why_text(&scene),
		    "60.0 ms 60% cache (tid 102): the sleep ran its course");
	assert_says(scene.text, "40.0 ms 40% database (tid 103): a timeout ended the wait");
}

static void wait_for_outsider(struct scene *scene, uint64_t ns, uint32_t pid, const char *comm)
{
	scene_wait(scene, 1, ns, "start;ask", REASON_PIPE, "pipe:[7]", 0)->waker = (struct waker){
		{ .pid = pid, .tid = pid, .comm = synthetic_string(scene->s, comm) },
		.kind = WAKER_THREAD
	};
}

TEST(wakers_outside_the_target_each_have_their_own_time)
{
	SCENE scene = scene_start();

	scene_thread(&scene, "t", 0);
	wait_for_outsider(&scene, 20 * MS, 7, "cron");
	for (int i = 0; i < 8; i++)
		wait_for_outsider(&scene, 10 * MS, 8 + i % 2, "backend");
	scene_load(&scene, 101 * MS);
	assert_says(scene_report_text(&scene),
		    "waited to read pipe:[7] in ask, ended by backend (tid 9, not recorded)");
	scene.input.filter = between(0, 100 * MS);
	scene_ask(&scene, NULL);
	assert_says(scene_why_text(&scene), "20.0 ms 20% t (tid 101): cron (tid 7, not recorded)");
	assert_says(scene.text,
		    "80.0 ms 80% t (tid 101): backend (tid 8, not recorded) and others");
}

TEST(children_that_a_shell_waits_for_in_turn_stay_apart)
{
	SCENE scene = scene_start();
	thread_id shell = scene_thread(&scene, "sh", 0);

	for (uint32_t pid = 200; pid < 202; pid++) {
		uint64_t ns = pid == 200 ? 90 * MS : 5 * MS;
		thread_id child =
			synthetic_thread(scene.s, pid, pid, "step", synthetic_now(scene.s, shell));

		synthetic_run(scene.s, child, ns, pid == 200 ? "start;slow" : "start;quick");
		synthetic_exit(scene.s, child);
		scene_wait(&scene, shell, ns, "start;wait4", REASON_CHILD, NULL, child)
			->waker.stack = synthetic_stack(
			scene.s, "do_exit_[k];do_notify_parent_[k];complete_signal_[k]");
	}
	ask_about_first_thread(&scene, 100 * MS);
	assert_int_equal(scene_path_ns(&scene, PATH_ON_CPU, "slow"), 90 * MS);
}

TEST(short_waits_for_a_lock_name_who_released_it)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0), holder = scene_thread(&scene, "holder", 0);

	for (int i = 0; i < 500; i++) {
		struct record_short_wait *wait =
			synthetic_short_wait(scene.s, t, 800 * US, 0, ON_MUTEX("get"));

		wait->cause.reason = REASON_FUTEX;
		if (i % 2)
			wait->waker = (struct waker){
				.kind = WAKER_THREAD,
				.task = synthetic_task(scene.s, holder),
				.stack = synthetic_stack(scene.s, i % 10 == 9 ? "start;peek"
									      : "start;compact")
			};
	}
	ask_about_first_thread(&scene, 400 * MS);
	assert_says(scene_why_text(&scene), "typically ended by holder (tid 102) in compact");
	assert_says(scene_screen_text(&scene), "Holder: holder (tid 102) released it in compact.");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(wakers_are_followed_across_threads_and_processes),
		cmocka_unit_test(a_range_is_explained_by_wake_ups_that_come_after_it),
		cmocka_unit_test(work_on_the_path_carries_its_stacks),
		cmocka_unit_test(a_wait_split_by_a_timeout_a_preemption_and_a_signal_is_one),
		cmocka_unit_test(only_the_two_futexes_of_one_condition_are_one_object),
		cmocka_unit_test(other_waits_in_a_row_stay_apart),
		cmocka_unit_test(
			a_waker_that_acts_on_a_timeout_is_not_explained_by_what_comes_later),
		cmocka_unit_test(before_a_thread_was_born_its_parent_is_followed),
		cmocka_unit_test(time_of_a_waker_that_was_not_recorded_stays_with_the_waiter),
		cmocka_unit_test(a_waker_outside_the_target_is_named),
		cmocka_unit_test(short_waits_are_mixed_and_ask_for_a_lower_threshold),
		cmocka_unit_test(short_waits_between_much_work_are_not_called_running),
		cmocka_unit_test(a_lock_that_is_never_released_leads_to_its_owner),
		cmocka_unit_test(a_cycle_ends_the_path),
		cmocka_unit_test(a_convoy_is_told_as_one_wait),
		cmocka_unit_test(any_recording_gives_paths_that_tile_and_tables_that_add_up),
		cmocka_unit_test(each_stop_has_only_its_own_time),
		cmocka_unit_test(wakers_outside_the_target_each_have_their_own_time),
		cmocka_unit_test(children_that_a_shell_waits_for_in_turn_stay_apart),
		cmocka_unit_test(short_waits_for_a_lock_name_who_released_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

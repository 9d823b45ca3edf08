/* Which interval `why` explains, the path that it finds, and how it tells it. */
#include "analysis/summary/profile.h"
#include "diagnosis_support.h"

#define START SYNTHETIC_START_NS

static void select_first_thread(struct scene *scene)
{
	vec_push(&scene->input.filter.tids, 101);
}

static void ask_about_first_thread(struct scene *scene, uint64_t end_ns)
{
	select_first_thread(scene);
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

TEST(the_profile_of_a_path_adds_up_to_the_threads_time)
{
	SCENE scene = scene_start();
	CLEANUP(profile_deinit) struct profile profile = { 0 };
	CLEANUP(recording_deinit) struct recording recording = { 0 };
	uint64_t all_ns = 0, asleep_ns = 0;

	scene_chain(&scene, 10);
	select_first_thread(&scene);
	scene_load(&scene, NS_PER_S);
	assert_null(critical_path_profile_load(&profile, &recording, &scene.input));
	vec_for_each(entry, &profile.entries) {
		all_ns += entry->weight;
		asleep_ns += entry->key.reason == REASON_SLEEP ? entry->weight : 0;
	}
	assert_int_equal(all_ns, NS_PER_S);
	assert_int_equal(asleep_ns, 960 * MS);
}

/* Each holds the lock for 1 ms and hands it to the next, so the chain is as long as the queue. */
TEST(the_profile_of_a_long_queue_ends_at_each_holder)
{
	const uint64_t waiters = 2500;
	SCENE scene = scene_start();
	CLEANUP(profile_deinit) struct profile profile = { 0 };
	CLEANUP(recording_deinit) struct recording recording = { 0 };
	uint64_t holding_ns = 0;

	for (thread_id i = 0, ahead = 0; i < waiters; i++) {
		thread_id t = scene_thread(&scene, "t", 0);

		if (ahead)
			scene_wait(&scene, t, i * MS, ON_MUTEX("get"), REASON_FUTEX, "m", ahead);
		scene_sleep(&scene, t, MS, ASLEEP("hold"));
		synthetic_exit(scene.s, t);
		ahead = t;
	}
	scene_load(&scene, waiters * MS + 1);
	assert_null(critical_path_profile_load(&profile, &recording, &scene.input));
	vec_for_each(entry, &profile.entries) {
		assert_int_equal(entry->key.reason, REASON_SLEEP);
		holding_ns += entry->weight;
	}
	assert_int_equal(holding_ns, waiters * (waiters + 1) / 2 * MS);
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
	select_first_thread(&scene);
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

/* It polls with timeouts under the threshold. */
static void add_brisk_idler(struct scene *scene, unsigned rounds)
{
	thread_id loop = scene_thread(scene, "loop", 0);

	for (unsigned i = 0; i < rounds; i++)
		synthetic_short_wait(scene->s, loop, 500 * US, 0, "start;poll")->cause.reason =
			REASON_POLL;
}

TEST(short_idle_waits_do_not_make_a_thread_the_least_idle)
{
	SCENE scene = scene_start();

	add_brisk_idler(&scene, 200);

	thread_id t = scene_thread(&scene, "t", 0);

	scene_wait(&scene, t, 80 * MS, "start;load", REASON_DISK_READ, "/f", 0);
	scene_stuck(&scene, t, ON_CONDITION("park"), "work", 0);
	scene_load(&scene, 100 * MS);
	scene.input.filter = between(0, 100 * MS);
	scene_ask(&scene, NULL);
	assert_int_equal(scene_path_ns(&scene, PATH_BLOCKED, "load"), 80 * MS);
}

TEST(the_profile_of_a_path_leaves_out_short_idle_waits_too)
{
	SCENE scene = scene_start();
	CLEANUP(profile_deinit) struct profile profile = { 0 };
	CLEANUP(recording_deinit) struct recording recording = { 0 };

	add_brisk_idler(&scene, 180);
	synthetic_run(scene.s, 1, 10 * MS, "start;work");
	scene.input.filter.no_idle = true;
	scene_load(&scene, 100 * MS);
	assert_null(critical_path_profile_load(&profile, &recording, &scene.input));
	assert_int_equal(profile.entries.count, 1);
	assert_int_equal(profile.entries.items[0].weight, 10 * MS);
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
		cmocka_unit_test(wakers_are_followed_across_threads_and_processes),
		cmocka_unit_test(without_filters_the_longest_wait_is_explained_even_if_idle),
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
		cmocka_unit_test(an_open_call_counts_if_it_lasts_and_has_outlasted_the_others),
		cmocka_unit_test(a_lock_that_is_never_released_leads_to_its_owner),
		cmocka_unit_test(a_cycle_ends_the_path),
		cmocka_unit_test(a_convoy_is_told_as_one_wait),
		cmocka_unit_test(the_slowest_call_is_explained_and_a_wrong_name_is_corrected),
		cmocka_unit_test(the_profile_of_a_long_queue_ends_at_each_holder),
		cmocka_unit_test(the_profile_of_a_path_adds_up_to_the_threads_time),
		cmocka_unit_test(any_recording_gives_paths_that_tile_and_tables_that_add_up),
		cmocka_unit_test(each_stop_has_only_its_own_time),
		cmocka_unit_test(wakers_outside_the_target_each_have_their_own_time),
		cmocka_unit_test(idle_timeouts_are_no_part_of_the_longest_wait_that_is_not_idle),
		cmocka_unit_test(short_idle_waits_do_not_make_a_thread_the_least_idle),
		cmocka_unit_test(the_profile_of_a_path_leaves_out_short_idle_waits_too),
		cmocka_unit_test(a_name_without_parameters_means_all_of_its_overloads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Each clause of the idle rule, and the ranking by delay. */
#include "analysis/summary/profile.h"
#include "diagnosis_support.h"

#define POLLING(callers) "start;" callers ";epoll_wait;ep_poll_[k]"

static void repeat_sleep(struct scene *scene, thread_id thread, int count, const char *stack)
{
	for (int i = 0; i < count; i++) {
		scene_sleep(scene, thread, 99 * MS, stack);
		synthetic_run(scene->s, thread, MS, "start");
	}
}

/* Ten waits that a network interrupt ends. */
static void repeat_network(struct scene *scene, thread_id thread, const char *stack,
			   enum reason reason, const char *object)
{
	for (int i = 0; i < 10; i++) {
		scene_wait(scene, thread, 49 * MS, stack, reason, object, 0)->waker.kind =
			WAKER_SOFTIRQ;
		synthetic_run(scene->s, thread, MS, "start");
	}
}

TEST(the_end_of_a_chain_ranks_first_and_parked_threads_last)
{
	SCENE scene = scene_start();

	scene_chain(&scene, 10);
	scene_load(&scene, NS_PER_S);

	const wait_groups *waits = &scene.summary.waits.waits;

	assert_int_equal(waits->count, 4);
	assert_ptr_equal(scene_waits_in(&scene, "slow_backend"), &waits->items[0]);
	assert_in_range(group_delay_ns(&waits->items[0]), 2850 * MS, 2890 * MS);
	assert_int_equal(group_delay_ns(scene_waits_in(&scene, "read_cache")), 980 * MS);
	assert_not_idle("refresh");
	assert_ptr_equal(scene_waits_in(&scene, "park"), &waits->items[3]);
	assert_idle("park");
	assert_int_equal(group_total_ns(&waits->items[3]), 10 * NS_PER_S);
}

TEST(a_range_inside_the_chain_still_finds_its_end)
{
	SCENE scene = scene_start();

	scene_chain(&scene, 3);
	scene.input.filter = between(110 * MS, 150 * MS);
	scene_load(&scene, 300 * MS);
	assert_int_equal(group_delay_ns(scene_waits_in(&scene, "slow_backend")), 120 * MS);
	assert_not_idle("slow_backend");
}

TEST(a_periodic_timer_is_idle_but_one_sleep_is_not)
{
	SCENE scene = scene_start();

	repeat_sleep(&scene, scene_thread(&scene, "ticker", 0), 10, ASLEEP("tick"));
	repeat_sleep(&scene, scene_thread(&scene, "once", 0), 1, ASLEEP("nap"));
	scene_load(&scene, NS_PER_S);
	assert_idle("tick");
	assert_not_idle("nap");
}

TEST(sleeps_between_other_things_are_not_idle)
{
	SCENE scene = scene_start();
	thread_id two = scene_thread(&scene, "two", 0), busy = scene_thread(&scene, "busy", 0);

	for (int i = 0; i < 5; i++) {
		scene_sleep(&scene, two, 160 * MS, ASLEEP("usual"));
		scene_sleep(&scene, two, 39 * MS, ASLEEP("rare"));
		scene_sleep(&scene, busy, 100 * MS, ASLEEP("pause"));
		synthetic_run(scene.s, busy, 100 * MS, "start");
	}
	scene_load(&scene, NS_PER_S);
	assert_not_idle("usual");
	assert_not_idle("pause");
}

TEST(nothing_inside_a_span_is_idle)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "server", 0);

	repeat_sleep(&scene, t, 9, ASLEEP("handle"));
	synthetic_span(scene.s, t, "handle", 0);
	scene_load(&scene, NS_PER_S);
	assert_not_idle("handle");
}

TEST(an_event_loop_is_idle_but_the_same_call_deep_in_a_request_is_not)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "server", 0);

	repeat_network(&scene, t, POLLING("loop"), REASON_POLL, NULL);
	repeat_network(&scene, t, POLLING("dispatch;a;b;c;ask_database"), REASON_POLL, NULL);
	scene_load(&scene, NS_PER_S);
	assert_idle("loop");
	assert_not_idle("ask_database");
}

TEST(one_sampled_wait_at_the_start_is_not_the_threads_loop)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "t", 0);

	/* The one sample stands for these too. */
	for (int i = 0; i < 3; i++)
		synthetic_short_wait(scene.s, t, 500 * US, 0, NULL);
	synthetic_short_wait(scene.s, t, 500 * US, 0, ON_CONDITION("set_up"))->cause.reason =
		REASON_FUTEX;
	scene_stuck(&scene, t, ON_CONDITION("run;a;b;c;d;park"), "c", 0);
	scene_load(&scene, NS_PER_S);
	assert_idle("park");
}

TEST(a_server_waits_for_work_and_a_client_for_an_answer)
{
	SCENE scene = scene_start();

	repeat_network(&scene, scene_thread(&scene, "server", 0), "serve;recv", REASON_SOCKET,
		       "tcp [::1]:5432->[::1]:51234");
	repeat_network(&scene, scene_thread(&scene, "client", 0), "ask;recv", REASON_SOCKET,
		       "tcp 10.0.0.1:51234->10.0.0.2:5432");
	repeat_network(&scene, scene_thread(&scene, "sender", 0), "reply;tcp_sendmsg_[k]",
		       REASON_SOCKET, "tcp 10.0.0.1:80->10.0.0.2:51234");
	for (int i = 0; i < 3; i++)
		repeat_network(&scene, scene_thread(&scene, "poller", 0), "query;poll", REASON_POLL,
			       "tcp 10.0.0.1:51235->10.0.0.2:5432");
	scene_load(&scene, 500 * MS);
	assert_idle("serve");
	assert_not_idle("query");
	assert_not_idle("ask");
	assert_not_idle("reply");
}

TEST(polling_a_listening_socket_is_idle_however_busy_the_client)
{
	SCENE scene = scene_start();
	thread_id server = scene_thread(&scene, "server", 0),
		  both = scene_thread(&scene, "both", 0);
	thread_id client = scene_thread(&scene, "client", 0);

	synthetic_run(scene.s, client, 400 * MS, "start;prepare");
	for (int i = 0; i < 4; i++) {
		scene_wait(&scene, server, 100 * MS, POLLING("listen"), REASON_POLL, "tcp [::]:80",
			   client);
		scene_wait(&scene, both, 100 * MS, POLLING("interpret"), REASON_POLL,
			   i % 2 ? "tcp [::]:81" : "pipe:[7]", client);
	}
	scene_load(&scene, 400 * MS);
	assert_idle("listen");
	assert_not_idle("interpret");
}

TEST(locks_and_disks_are_never_idle_even_for_ever)
{
	SCENE scene = scene_start();

	scene_stuck(&scene, scene_thread(&scene, "a", -MS), ON_MUTEX("glibc"), "m", 0);
	scene_stuck(&scene, scene_thread(&scene, "b", -MS), "rust;Mutex<T>::lock_contended", "n",
		    0);
	scene_stuck(&scene, scene_thread(&scene, "c", -MS), "queue;take(std::mutex_lock&)", "o", 0);
	scene_wait(&scene, scene_thread(&scene, "d", -MS), 2 * NS_PER_S,
		   POLLING("WaitOnLock;WaitLatch"), REASON_POLL, NULL, 0);
	scene_wait(&scene, scene_thread(&scene, "e", -MS), 2 * NS_PER_S, POLLING("WaitForBlock"),
		   REASON_POLL, NULL, 0);
	scene_wait(&scene, scene_thread(&scene, "f", -MS), 2 * NS_PER_S, "flush;fsync",
		   REASON_DISK_SYNC, "/f", 0);
	scene_stuck(&scene, scene_thread(&scene, "g", -MS),
		    ON_CONDITION("java;ObjectMonitor::enter;park"), "p", 0);
	scene_load(&scene, NS_PER_S);
	assert_not_idle("java");
	assert_not_idle("glibc");
	assert_not_idle("rust");
	assert_idle("queue");
	assert_not_idle("WaitOnLock");
	assert_idle("WaitForBlock");
	assert_not_idle("flush");
}

TEST(a_lone_thread_is_idle_only_while_its_waker_is)
{
	SCENE scene = scene_start();
	thread_id loop = scene_thread(&scene, "loop", 0), busy = scene_thread(&scene, "busy", 0);
	thread_id helper = scene_thread(&scene, "helper", 0);
	thread_id middle = scene_thread(&scene, "middle", 0);
	thread_id asker = scene_thread(&scene, "asker", 0);

	repeat_network(&scene, loop, POLLING("loop"), REASON_POLL, NULL);
	synthetic_run(scene.s, busy, 500 * MS, "start;compute");
	for (int i = 0; i < 4; i++) {
		scene_wait(&scene, helper, 99 * MS + 500 * US, ON_CONDITION("help"), REASON_FUTEX,
			   "jobs", loop);
		synthetic_run(scene.s, helper, 500 * US, "start");
		scene_wait(&scene, middle, 98 * MS, ON_CONDITION("relay"), REASON_FUTEX, "a", busy);
		synthetic_run(scene.s, middle, 2 * MS, "start");
		scene_wait(&scene, asker, 99 * MS, ON_CONDITION("ask"), REASON_FUTEX, "b", middle);
		synthetic_run(scene.s, asker, MS, "start");
	}
	scene_load(&scene, 500 * MS);
	assert_idle("help");
	assert_not_idle("relay");
	assert_not_idle("ask");
}

TEST(a_helper_that_is_handed_work_from_deep_inside_a_busy_thread_is_idle)
{
	SCENE scene = scene_start();
	thread_id busy = scene_thread(&scene, "busy", 0),
		  helper = scene_thread(&scene, "helper", 0);

	scene_wait(&scene, helper, 400 * MS, ON_CONDITION("purge"), REASON_FUTEX, "c", busy)
		->waker.stack = synthetic_stack(scene.s, "main;loop;serve;parse;free;decay;notify");
	scene_load(&scene, 500 * MS);
	assert_idle("purge");
}

TEST(a_pool_is_idle_whoever_wakes_it_unless_it_then_finds_no_cpu)
{
	SCENE scene = scene_start();
	thread_id busy = scene_thread(&scene, "busy", 0);

	for (int i = 0; i < 3; i++) {
		thread_id worker = scene_thread(&scene, "worker", 0);

		scene_wait(&scene, worker, 400 * MS, ON_CONDITION("park"), REASON_FUTEX, "jobs",
			   busy);
		synthetic_wait(scene.s, worker, 2 * MS, 50 * MS, ON_CONDITION("park"))
			->cause.reason = REASON_FUTEX;
	}
	scene_load(&scene, NS_PER_S);
	assert_int_equal(scene.summary.all_idle_ns, 1200 * MS);
	assert_int_equal(scene_waits_in(&scene, "park")->runnable_ns, 150 * MS);
}

/* One of three clients that share a connection. */
static void take_turns(struct scene *scene, const thread_id *clients, int i)
{
	synthetic_run(scene->s, clients[i], 1 + 50 * MS * i, NULL);
	for (int round = 0; round < 5; round++) {
		scene_sleep(scene, clients[i], 49 * MS, ASLEEP("query"));
		synthetic_run(scene->s, clients[i], 2 * MS, NULL);
		scene_wait(scene, clients[i], 99 * MS, ON_CONDITION("borrow"), REASON_FUTEX, "free",
			   clients[(i + 2) % 3]);
	}
}

TEST(threads_that_take_turns_at_something_slow_are_not_a_parked_pool)
{
	SCENE scene = scene_start();
	thread_id clients[3];

	for (int i = 0; i < 3; i++)
		clients[i] = scene_thread(&scene, "client", 0);
	for (int i = 0; i < 3; i++)
		take_turns(&scene, clients, i);
	scene_load(&scene, 750 * MS);
	assert_not_idle("borrow");
}

TEST(turns_at_work_count_on_a_shared_futex_that_is_no_condition)
{
	static const struct {
		const char *stack;
		bool shared, idle;
	} cases[] = { { "start;enter;syscall", true, false },
		      { "start;enter;sem_wait", true, false },
		      { "start;enter;syscall", false, true },
		      { ON_CONDITION("enter"), true, true } };

	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		SCENE scene = scene_start();
		thread_id threads[3];

		for (int i = 0; i < 3; i++)
			threads[i] = scene_thread(&scene, "t", 0);
		for (int i = 0; i < 3; i++) {
			char object[] = { (char)('a' + (cases[n].shared ? 0 : i)), '\0' };

			for (int round = 0; round < 4; round++) {
				if (round || i)
					scene_wait(&scene, threads[i], (round ? 2 : i) * (10 * MS),
						   cases[n].stack, REASON_FUTEX, object,
						   threads[(i + 2) % 3]);
				synthetic_run(scene.s, threads[i], 10 * MS, "start;work");
			}
		}
		scene_load(&scene, 120 * MS);
		assert_int_equal(scene_waits_in(&scene, "enter")->idle, cases[n].idle);
	}
}

TEST(turns_count_beside_timeouts_unless_they_are_rare)
{
	static const struct {
		uint64_t timeout_ns;
		bool idle;
	} cases[] = { { 800 * MS, false }, { 4000 * MS, true } };

	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		SCENE scene = scene_start();
		thread_id clients[3];

		for (int i = 0; i < 3; i++)
			clients[i] = scene_thread(&scene, "client", 0);
		for (int i = 0; i < 3; i++) {
			take_turns(&scene, clients, i);
			scene_wait(&scene, clients[i], cases[n].timeout_ns, ON_CONDITION("borrow"),
				   REASON_FUTEX, "free", 0);
		}
		scene_load(&scene, 900 * MS + cases[n].timeout_ns);
		assert_int_equal(scene_waits_in(&scene, "borrow")->idle, cases[n].idle);
	}
}

TEST(workers_that_only_pass_the_word_on_are_parked_whatever_their_stacks)
{
	SCENE scene = scene_start();
	thread_id waker = scene_thread(&scene, "main", 0);

	for (int i = 0; i < 3; i++) {
		thread_id worker = scene_thread(&scene, "worker", 0);

		scene_wait(&scene, worker, 500 * MS + i * (10 * US),
			   i ? ON_CONDITION("next") : ON_CONDITION("first"), REASON_FUTEX, "jobs",
			   waker);
		synthetic_run(scene.s, worker, 20 * US, NULL);
		scene_sleep(&scene, worker, 400 * MS, ASLEEP("job"));
		waker = worker;
	}
	scene_load(&scene, NS_PER_S);
	assert_idle("first");
	assert_idle("next");
}

TEST(the_order_to_exit_may_be_followed_by_a_brief_wait)
{
	SCENE scene = scene_start();
	thread_id parent = synthetic_thread(scene.s, 100, 100, "main", 0);
	thread_id helper = scene_thread(&scene, "helper", 0);

	synthetic_run(scene.s, parent, 900 * MS, "start;work");
	scene_wait(&scene, helper, 890 * MS, ON_CONDITION("park"), REASON_FUTEX, "c", 0);
	scene_wait(&scene, helper, 10 * MS, ON_CONDITION("park"), REASON_FUTEX, "c", parent);
	scene_wait(&scene, helper, 2 * MS, ON_MUTEX("tidy"), REASON_FUTEX, "m", parent);
	synthetic_exit(scene.s, helper);
	scene_load(&scene, NS_PER_S);
	assert_idle("park");
}

TEST(waiting_for_a_thread_to_end_does_not_make_its_timer_matter)
{
	SCENE scene = scene_start();
	thread_id parent = scene_thread(&scene, "main", 0),
		  ticker = scene_thread(&scene, "tick", 0);

	repeat_sleep(&scene, ticker, 9, ASLEEP("tick"));
	synthetic_exit(scene.s, ticker);
	scene_wait(&scene, parent, 900 * MS - 1, "main;futex_wait_[k]", REASON_FUTEX, "0x1", ticker)
		->waker.stack = synthetic_stack(scene.s, "do_exit_[k];mm_release_[k]");
	scene_load(&scene, NS_PER_S);
	assert_idle("main");
	assert_idle("tick");
}

TEST(short_waits_count_with_the_place_where_they_happen)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "server", 0);

	for (int i = 0; i < 100; i++) {
		synthetic_short_wait(scene.s, t, 300 * US, 100 * US, POLLING("loop"))
			->cause.reason = REASON_POLL;
		synthetic_short_wait(scene.s, t, 500 * US, 100 * US, "start;save;fsync")
			->cause.reason = REASON_DISK_SYNC;
	}
	scene_load(&scene, 200 * MS);
	assert_idle("loop");
	assert_int_equal(scene.summary.all_idle_ns, 40 * MS);

	const struct wait_group *saving = scene_waits_in(&scene, "save");

	assert_false(saving->idle);
	assert_int_equal(saving->reason, REASON_DISK_SYNC);
	assert_int_equal(saving->sampled_ns, 60 * MS);
	assert_int_equal(group_count(saving), 100);
	assert_int_equal(saving->max_ns, 600 * US);
}

TEST(no_idle_leaves_the_same_waits_out_of_any_scan)
{
	SCENE scene = scene_start();
	CLEANUP(profile_deinit) struct profile profile = { 0 };
	CLEANUP(recording_deinit) struct recording recording = { 0 };
	uint64_t kept_ns = 0;

	scene_chain(&scene, 10);
	scene.input.filter.no_idle = true;
	scene.input.load_idle = idle_set_load;
	scene_load(&scene, NS_PER_S);
	assert_null(
		profile_load(&profile, &recording, &scene.input, &(struct profile_options){ 0 }));
	vec_for_each(entry, &profile.entries)
		kept_ns += entry->weight;
	assert_int_equal(kept_ns, 3 * NS_PER_S);
	assert_int_equal(scene.summary.waits.waits.count, 3);
	assert_int_equal(totals_sum(&scene.summary.totals), 13 * NS_PER_S);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_end_of_a_chain_ranks_first_and_parked_threads_last),
		cmocka_unit_test(a_range_inside_the_chain_still_finds_its_end),
		cmocka_unit_test(a_periodic_timer_is_idle_but_one_sleep_is_not),
		cmocka_unit_test(sleeps_between_other_things_are_not_idle),
		cmocka_unit_test(nothing_inside_a_span_is_idle),
		cmocka_unit_test(an_event_loop_is_idle_but_the_same_call_deep_in_a_request_is_not),
		cmocka_unit_test(one_sampled_wait_at_the_start_is_not_the_threads_loop),
		cmocka_unit_test(a_server_waits_for_work_and_a_client_for_an_answer),
		cmocka_unit_test(polling_a_listening_socket_is_idle_however_busy_the_client),
		cmocka_unit_test(locks_and_disks_are_never_idle_even_for_ever),
		cmocka_unit_test(a_lone_thread_is_idle_only_while_its_waker_is),
		cmocka_unit_test(
			a_helper_that_is_handed_work_from_deep_inside_a_busy_thread_is_idle),
		cmocka_unit_test(a_pool_is_idle_whoever_wakes_it_unless_it_then_finds_no_cpu),
		cmocka_unit_test(threads_that_take_turns_at_something_slow_are_not_a_parked_pool),
		cmocka_unit_test(turns_at_work_count_on_a_shared_futex_that_is_no_condition),
		cmocka_unit_test(turns_count_beside_timeouts_unless_they_are_rare),
		cmocka_unit_test(
			workers_that_only_pass_the_word_on_are_parked_whatever_their_stacks),
		cmocka_unit_test(the_order_to_exit_may_be_followed_by_a_brief_wait),
		cmocka_unit_test(waiting_for_a_thread_to_end_does_not_make_its_timer_matter),
		cmocka_unit_test(short_waits_count_with_the_place_where_they_happen),
		cmocka_unit_test(no_idle_leaves_the_same_waits_out_of_any_scan),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Programs that are stopped, that got stuck before the recording, or whose goroutines wait. */
#include "diagnosis_support.h"

#define IN_HANDLER "net/http.serverHandler.ServeHTTP;main.lookup;"

TEST(a_stop_is_not_taken_for_a_lack_of_workers)
{
	SCENE scene = scene_start();
	thread_id t = scene_thread(&scene, "server", 0);

	for (int i = 0; i < 20; i++) {
		int64_t start_ns = synthetic_now(scene.s, t);

		scene_wait(&scene, t, 99 * MS, "start;loop;epoll_wait", REASON_STOPPED, NULL, 0);
		synthetic_run(scene.s, t, MS, "start;loop;reply");
		scene_request(&scene, t, REQUEST_SERVED, start_ns, 99 * MS);
	}
	scene_load(&scene, 2001 * MS);
	assert_says(only_finding(&scene, "stopped")->title, "Process stopped: requests");
}

/* For one second. */
static void stand_still(struct scene *scene)
{
	scene_stuck(scene, scene_thread(scene, "spare", -MS), ON_CONDITION("next_job"), "c", 0);
	scene_stuck(scene, scene_thread(scene, "server", -MS), ON_CONDITION("loop;handle;borrow"),
		    "d", 0);
}

static void leave_unread(struct scene *scene, uint64_t ns)
{
	struct record_request_event request = { .group = { synthetic_object(scene->s, SERVER), 100,
							   REQUEST_SERVED },
						.weight = 1,
						.start_ns = SYNTHETIC_START_NS + NS_PER_S - ns,
						.duration_ns = ns,
						.queue_ns = ns,
						.outcome = REQUEST_OPEN };

	synthetic_add(scene->s, NS_PER_S - 1,
		      &(struct record){ RECORD_REQUEST, .request = request });
}

TEST(a_request_that_nobody_reads_is_a_hang)
{
	SCENE scene = scene_start();

	stand_still(&scene);
	leave_unread(&scene, 1500 * MS);
	scene_load(&scene, NS_PER_S);

	const struct finding *finding = only_finding(&scene, "hang");

	assert_says(finding->title, "1 request on " SERVER " has lain unread");
	assert_says(finding->evidence.items[0], "server (tid 102) waited on condition d in borrow");
}

TEST(without_a_request_a_standstill_is_named_but_not_judged)
{
	SCENE scene = scene_start();

	stand_still(&scene);
	leave_unread(&scene, 20 * MS);
	scene_load(&scene, NS_PER_S);
	only_finding(&scene, "quiet");
	assert_says(scene_screen_text(&scene), "Standing still: server (tid 102)");
}

TEST(a_command_that_stands_still_is_not_called_healthy)
{
	SCENE scene = scene_start();
	thread_id t = synthetic_thread(scene.s, 100, 100, "export", 0);

	synthetic_info(scene.s)->launched = true;
	synthetic_run(scene.s, t, 100 * MS, "start;load");
	scene_stuck(&scene, t, ON_CONDITION("await_upload"), "c", 0);
	scene_load(&scene, NS_PER_S);
	assert_says(only_finding(&scene, "quiet")->title, "had stood still for 900 ms");
	assert_says(scene_screen_text(&scene), "on condition c in await_upload");
}

/* In the second that begins then. */
static void wait_in_goroutines(struct scene *scene, uint64_t start_ns, const char *stack,
			       uint64_t ns, bool dormant)
{
	struct record_task_waits waits = { .pid = 100,
					   .start_ns = SYNTHETIC_START_NS + start_ns,
					   .duration_ns = NS_PER_S,
					   .weight_ns = ns,
					   .cause = { .stack = synthetic_stack(scene->s, stack),
						      .reason = REASON_MUTEX },
					   .task_kind = TASK_GOROUTINE,
					   .dormant = dormant };

	synthetic_add(scene->s, (int64_t)(start_ns + NS_PER_S - 1),
		      &(struct record){ RECORD_TASK_WAITS, .task_waits = waits });
}

TEST(goroutines_that_never_get_their_mutex_are_a_hang)
{
	for (int dormant = 0; dormant < 2; dormant++) {
		SCENE scene = scene_start();

		stand_still(&scene);
		wait_in_goroutines(&scene, 0, IN_HANDLER "sync.(*Mutex).Lock", 3 * NS_PER_S,
				   dormant);
		scene_load(&scene, NS_PER_S);
		assert_says(only_finding(&scene, dormant ? "hang" : "quiet")->title,
			    dormant ? "3 goroutines have been waiting for a lock" : "cannot tell");
	}
}

TEST(a_queue_of_goroutines_that_drains_is_no_hang)
{
	SCENE scene = scene_start();

	stand_still(&scene);
	wait_in_goroutines(&scene, 0, IN_HANDLER "sync.(*Mutex).Lock", 100 * NS_PER_S, true);
	wait_in_goroutines(&scene, NS_PER_S, IN_HANDLER "sync.(*Mutex).Lock", 3 * NS_PER_S, true);
	scene_load(&scene, 2 * NS_PER_S);
	only_finding(&scene, "quiet");
}

/* A thread computes for all of each request, and goroutines wait for a mutex for most of it. */
static void compute_beside_waiters(struct scene *scene, const char *waiters)
{
	thread_id t = scene_thread(scene, "shop", 0);

	for (int i = 0; i < 5; i++) {
		scene_poll(scene, t, 50 * MS);
		synthetic_run(scene->s, t, 149 * MS, "start;main.rebuild");
		scene_request(scene, t, REQUEST_SERVED, synthetic_now(scene->s, t) - 149 * MS, 0);
	}
	wait_in_goroutines(scene, 0, waiters, 700 * MS, false);
	scene_load(scene, NS_PER_S);
}

TEST(handlers_wait_for_their_mutex_also_while_their_threads_run)
{
	SCENE handlers = scene_start();
	SCENE background = scene_start();

	compute_beside_waiters(&handlers, IN_HANDLER "sync.(*Mutex).Lock");
	assert_says(only_finding(&handlers, "lock")->title, "Lock contention in main.lookup");
	assert_says(scene_screen_text(&handlers),
		    "Meanwhile: shop (tid 101) ran on a CPU in main.rebuild");
	compute_beside_waiters(&background, "main.tidy;sync.(*Mutex).Lock");
	only_finding(&background, "cpu");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stop_is_not_taken_for_a_lack_of_workers),
		cmocka_unit_test(a_request_that_nobody_reads_is_a_hang),
		cmocka_unit_test(without_a_request_a_standstill_is_named_but_not_judged),
		cmocka_unit_test(a_command_that_stands_still_is_not_called_healthy),
		cmocka_unit_test(goroutines_that_never_get_their_mutex_are_a_hang),
		cmocka_unit_test(a_queue_of_goroutines_that_drains_is_no_hang),
		cmocka_unit_test(handlers_wait_for_their_mutex_also_while_their_threads_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The idle rule and the findings where there are only samples of waits, and no wakers. */
#include "diagnosis_support.h"

static struct scene sampled_scene(void)
{
	struct scene scene = scene_start();

	synthetic_info(scene.s)->sample_only = true;
	return scene;
}

/* With a NULL stack, no pass meets it. */
static struct record_short_wait *sampled_wait(struct scene *scene, thread_id thread,
					      uint64_t blocked_ns, uint64_t runnable_ns,
					      const char *stack, enum reason reason)
{
	struct record_short_wait *wait =
		synthetic_short_wait(scene->s, thread, blocked_ns, runnable_ns, stack);

	if (wait) {
		wait->unfinished = true;
		wait->cause.reason = reason;
		wait->cause.sleep_kind = SLEEP_INTERRUPTIBLE;
	}
	return wait;
}

static void poll_for_a_second(struct scene *scene, uint64_t runnable_ns)
{
	thread_id thread = scene_thread(scene, "loop", 0);

	for (int i = 0; i < 10; i++) {
		sampled_wait(scene, thread, 99 * MS - runnable_ns, runnable_ns, IN_POLL,
			     REASON_POLL);
		synthetic_run(scene->s, thread, MS, "start;loop");
	}
}

TEST(idle_threads_do_not_hide_a_contended_lock)
{
	SCENE scene = sampled_scene();
	thread_id waiter = scene_thread(&scene, "waiter", 0);

	for (int i = 0; i < 10; i++) {
		sampled_wait(&scene, waiter, 50 * MS, 0, i % 3 ? NULL : ON_MUTEX("update"),
			     REASON_FUTEX);
		synthetic_run(scene.s, waiter, 50 * MS, "start;update");
		poll_for_a_second(&scene, 5 * MS);
	}
	scene_load(&scene, NS_PER_S);
	assert_says(scene_screen_text(&scene),
		    "1. Lock contention in update: threads were busy for 1.10 s");
	assert_says(strstr(scene_report_text(&scene), "By reason"), "500 ms +-1");
}

TEST(a_loop_s_wait_for_a_cpu_is_idle_only_while_it_is_slight)
{
	for (uint64_t ms = 5; ms <= 50; ms *= 10) {
		SCENE scene = sampled_scene();

		poll_for_a_second(&scene, ms * MS);
		scene_load(&scene, NS_PER_S);
		assert_int_equal(scene.summary.all_idle_ns, ms == 5 ? 990 * MS : 490 * MS);
		assert_says(scene_screen_text(&scene),
			    ms == 5 ? "1. Nothing is wrong" : "1. CPU contention");
	}
}

TEST(a_wait_for_a_child_is_idle_if_that_is_recorded)
{
	for (int has_child = 0; has_child < 2; has_child++) {
		SCENE scene = sampled_scene();
		thread_id shell = scene_thread(&scene, "sh", 0);

		synthetic_run(scene.s, shell, 10 * MS, "start");
		scene_wait(&scene, shell, 900 * MS, "start;wait4;do_wait_[k]", REASON_CHILD, NULL,
			   0)
			->waker.kind = WAKER_UNKNOWN;
		/* A thread of its own is no child to wait for. */
		uint32_t pid = has_child ? 200 : synthetic_first_record(scene.s, shell)->pid;

		synthetic_first_record(scene.s, synthetic_thread(scene.s, pid, 200, "cc", MS))
			->parent = shell;
		scene_load(&scene, NS_PER_S);
		assert_int_equal(scene_waits_in(&scene, "wait4")->idle, has_child);
	}
}

TEST(unread_managed_frames_do_not_make_the_loop_s_own_wait_look_deep)
{
	SCENE scene = sampled_scene();
	struct catalog *catalog = synthetic_catalog(scene.s);
	struct frame unknown = { .name = synthetic_string(scene.s, "[unknown python frame]"),
				 .kind = FRAME_MANAGED,
				 .unnamed = true };
	stack_id unread = catalog_add_stack(catalog, synthetic_stack(scene.s, "start"),
					    catalog_add_frame(catalog, &unknown));
	thread_id thread = scene_thread(&scene, "server", 0);

	for (int i = 0; i < 10; i++) {
		struct record_short_wait *wait =
			sampled_wait(&scene, thread, 99 * MS, 0,
				     "start;a;b;c;d;e;serve_forever;poll", REASON_POLL);

		wait->cause.stack = i % 2 ? unread : wait->cause.stack;
		synthetic_run(scene.s, thread, MS, "start");
	}
	scene_load(&scene, NS_PER_S);
	assert_idle("serve_forever");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(idle_threads_do_not_hide_a_contended_lock),
		cmocka_unit_test(a_loop_s_wait_for_a_cpu_is_idle_only_while_it_is_slight),
		cmocka_unit_test(a_wait_for_a_child_is_idle_if_that_is_recorded),
		cmocka_unit_test(unread_managed_frames_do_not_make_the_loop_s_own_wait_look_deep),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

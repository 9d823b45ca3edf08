/* The sums of critical paths, for `flame --critical-path`. */
#include "analysis/summary/profile.h"
#include "diagnosis_support.h"

TEST(the_profile_of_a_path_adds_up_to_the_threads_time)
{
	SCENE scene = scene_start();
	CLEANUP(profile_deinit) struct profile profile = { 0 };
	CLEANUP(recording_deinit) struct recording recording = { 0 };
	uint64_t all_ns = 0, asleep_ns = 0;

	scene_chain(&scene, 10);
	vec_push(&scene.input.filter.tids, 101);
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

TEST(the_profile_of_a_path_leaves_out_short_idle_waits_too)
{
	SCENE scene = scene_start();
	CLEANUP(profile_deinit) struct profile profile = { 0 };
	CLEANUP(recording_deinit) struct recording recording = { 0 };

	scene_brisk_idler(&scene, 180);
	synthetic_run(scene.s, 1, 10 * MS, "start;work");
	scene.input.filter.no_idle = true;
	scene_load(&scene, 100 * MS);
	assert_null(critical_path_profile_load(&profile, &recording, &scene.input));
	assert_int_equal(profile.entries.count, 1);
	assert_int_equal(profile.entries.items[0].weight, 10 * MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_profile_of_a_path_adds_up_to_the_threads_time),
		cmocka_unit_test(the_profile_of_a_long_queue_ends_at_each_holder),
		cmocka_unit_test(the_profile_of_a_path_leaves_out_short_idle_waits_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

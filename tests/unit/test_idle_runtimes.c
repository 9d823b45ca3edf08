/* What the idle rule knows of the runtimes of languages. */
#include "diagnosis_support.h"

TEST(locks_are_known_by_the_names_that_each_language_gives_them)
{
	static const char *const locks[] = {
		"<std::sys::sync::mutex::futex::Mutex>::lock_contended",
		"<std::sys::sync::rwlock::futex::RwLock>::read_contended",
		"std::sys::sync::mutex::futex::Mutex::lock_contended",
		"<lock_api::mutex::Mutex<R, T>>::lock",
		"<std::sys::sync::once::futex::Once>::call",
		"__cxa_guard_acquire",
		"void java.util.concurrent.locks.ReentrantReadWriteLock$ReadLock.lock()",
	};
	SCENE scene = scene_start();

	for (size_t i = 0; i < ARRAY_SIZE(locks); i++) {
		AUTO_FREE char *stack = xasprintf("start;%s;syscall", locks[i]);

		scene_stuck(&scene, scene_thread(&scene, "t", -MS), stack, "m", 0);
	}
	scene_stuck(&scene, scene_thread(&scene, "t", -MS),
		    "start;park;<Receiver<Mutex<Lock>>>::recv::<RwLock>;syscall", "c", 0);
	scene_load(&scene, NS_PER_S);
	for (size_t i = 0; i < ARRAY_SIZE(locks); i++)
		assert_not_idle(locks[i]);
	assert_idle("park");
}

TEST(a_runtimes_service_is_idle_however_busy_its_waker)
{
	SCENE scene = scene_start();
	thread_id monitor = scene_thread(&scene, "g", 0), worker = scene_thread(&scene, "g", 0);

	synthetic_run(scene.s, worker, 400 * MS, "start;main.work");
	for (int i = 0; i < 4; i++) {
		scene_sleep(&scene, monitor, 50 * MS, "runtime.sysmon;runtime.usleep");
		scene_wait(&scene, monitor, 50 * MS, "runtime.sysmon;runtime.futex", REASON_FUTEX,
			   "runtime.sched+0xf8", worker);
	}
	scene_load(&scene, 400 * MS);
	assert_idle("runtime.usleep");
	assert_idle("runtime.futex");
}

TEST(a_pool_that_sleeps_on_futexes_during_its_jobs_is_not_parked)
{
	SCENE scene = scene_start();

	for (int i = 0; i < 4; i++) {
		thread_id t = scene_thread(&scene, "pool", 0);

		scene_wait(&scene, t, 50 * MS, ON_CONDITION("query;JVM_Sleep"), REASON_FUTEX, "e",
			   0);
		scene_stuck(&scene, t, ON_CONDITION("take;Unsafe_Park"), "q", 0);
	}
	scene_load(&scene, NS_PER_S);
	assert_not_idle("query");
	assert_idle("take");
	assert_int_equal(group_total_ns(scene_waits_in(&scene, "query")), 200 * MS);
	assert_says(scene_report_text(&scene), "pool threads slept in");
}

TEST(a_spare_thread_of_go_is_idle_unless_the_collector_stopped_it)
{
	SCENE scene = scene_start();
	thread_id spare = scene_thread(&scene, "g", 0), stopped = scene_thread(&scene, "g", 0);
	thread_id worker = scene_thread(&scene, "g", 0);

	synthetic_run(scene.s, worker, 400 * MS, "start;main.work");
	for (int i = 0; i < 4; i++) {
		scene_wait(&scene, spare, 100 * MS, "runtime.findRunnable;runtime.stopm",
			   REASON_FUTEX, "a", worker);
		scene_wait(&scene, stopped, 100 * MS, "runtime.gcstopm;runtime.stopm", REASON_FUTEX,
			   "b", worker);
	}
	scene_load(&scene, 400 * MS);
	assert_idle("runtime.findRunnable");
	assert_not_idle("runtime.gcstopm");
}

TEST(a_condition_in_pythons_state_is_its_lock)
{
	SCENE scene = scene_start();

	scene_stuck(&scene, scene_thread(&scene, "a", -MS), ON_CONDITION("stripped"),
		    "_PyRuntime+0x1b0 (0xa5b8f0)", 0);
	scene_stuck(&scene, scene_thread(&scene, "b", -MS), ON_CONDITION("extension"),
		    "_PyRuntimeQueue+0x28 (0xb00028)", 0);
	scene_load(&scene, NS_PER_S);
	assert_not_idle("stripped");
	assert_idle("extension");
}

TEST(a_thread_of_the_jvm_is_a_service_unless_it_runs_java_or_a_pause)
{
	SCENE scene = scene_start();
	thread_id own = scene_thread(&scene, "Service", 0), user = scene_thread(&scene, "app", 0);
	thread_id vm = scene_thread(&scene, "VM", 0), worker = scene_thread(&scene, "worker", 0);

	synthetic_run(scene.s, worker, 400 * MS, "start;work");
	for (int i = 0; i < 4; i++) {
		scene_wait(&scene, vm, 100 * MS,
			   "thread_native_entry;VMThread::inner_execute;collect", REASON_FUTEX, "c",
			   worker);
		scene_wait(&scene, own, 100 * MS, "thread_native_entry;serve", REASON_FUTEX, "a",
			   worker);
		scene_wait(&scene, user, 100 * MS, "thread_native_entry;JavaCalls::call_helper;ask",
			   REASON_FUTEX, "b", worker);
	}
	scene_load(&scene, 400 * MS);
	assert_idle("serve");
	assert_not_idle("ask");
	assert_not_idle("collect");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(locks_are_known_by_the_names_that_each_language_gives_them),
		cmocka_unit_test(a_runtimes_service_is_idle_however_busy_its_waker),
		cmocka_unit_test(a_pool_that_sleeps_on_futexes_during_its_jobs_is_not_parked),
		cmocka_unit_test(a_spare_thread_of_go_is_idle_unless_the_collector_stopped_it),
		cmocka_unit_test(a_condition_in_pythons_state_is_its_lock),
		cmocka_unit_test(a_thread_of_the_jvm_is_a_service_unless_it_runs_java_or_a_pause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

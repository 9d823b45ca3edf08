/* What frames mean, by what is known of each runtime. */
#include "runtime/runtime.h"
#include "scan_support.h"

TEST(functions_get_their_runtime_layer_and_purpose)
{
	static const struct {
		const char *name, *module;
		struct frame_traits traits;
	} cases[] = {
		{ "handle_request", "/bin/app", { 0 } },
		{ "read", "/lib/libc.so.6", { RUNTIME_LIBC, .layer = LAYER_SYSTEM } },
		{ "pthread_mutex_lock",
		  "/bin/static",
		  { RUNTIME_LIBC, LAYER_SYSTEM, .primitive = PRIMITIVE_MUTEX } },
		{ "__libc_start_main",
		  "",
		  { RUNTIME_LIBC, LAYER_SYSTEM, .role = ROLE_CALLS_MAIN } },
		{ "__cxa_guard_acquire",
		  "",
		  { RUNTIME_CPP, LAYER_SYSTEM, .primitive = PRIMITIVE_MUTEX } },
		{ "std::vector<int>::push_back", "", { RUNTIME_CPP, .layer = LAYER_RUNTIME } },
		{ "std::sys::sync::condvar::futex::Condvar::wait",
		  "",
		  { RUNTIME_RUST, LAYER_RUNTIME, .primitive = PRIMITIVE_CONDITION } },
		{ "runtime.gcstopm", "", { RUNTIME_GO, LAYER_RUNTIME, .role = ROLE_PAUSE } },
		{ "JVM_Sleep",
		  "/jdk/libjvm.so",
		  { RUNTIME_JVM, LAYER_RUNTIME, .role = ROLE_SLEEP } },
		{ "void java.lang.Thread.run()", "", { RUNTIME_JVM, .layer = LAYER_RUNTIME } },
		{ "take_gil", "", { RUNTIME_PYTHON, .primitive = PRIMITIVE_RUNTIME_LOCK } },
		{ "db::AcquireLock", "/bin/app", { .primitive = PRIMITIVE_OWN_LOCK } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct frame_traits traits =
			runtime_classify(cases[i].name, cases[i].module, RUNTIME_NONE);

		assert_memory_equal(&traits, &cases[i].traits, sizeof(traits));
	}
	assert_int_equal(
		runtime_classify("monitorenter Runtime1 stub", "/tmp/perf-7.map", RUNTIME_JVM)
			.layer,
		LAYER_RUNTIME);
	assert_int_equal(
		runtime_classify("int shop.Cart.total()", "/tmp/perf-7.map", RUNTIME_JVM).layer,
		LAYER_APPLICATION);
}

TEST(a_file_tells_its_runtime)
{
	assert_int_equal(runtime_of_module("libpython3.12.so.1.0"), RUNTIME_PYTHON);
	assert_int_equal(runtime_of_module("node"), RUNTIME_V8);
	assert_int_equal(runtime_of_module("node_exporter"), RUNTIME_NONE);
}

TEST(a_frame_that_is_named_late_is_classified_then)
{
	struct catalog *catalog = catalog_create();
	struct frame frame = { .name = catalog_add_string(catalog, "[jit]+0x10"),
			       .kind = FRAME_JIT,
			       .unnamed = true };
	frame_id id = catalog_add_frame(catalog, &frame);

	catalog_classify_frame(catalog, id, RUNTIME_JVM);
	assert_int_equal(catalog_frame(catalog, id)->traits.runtime, RUNTIME_JVM);
	assert_int_equal(catalog_frame(catalog, id)->traits.layer, LAYER_APPLICATION);
	catalog_name_frame(catalog, id,
			   catalog_add_string(catalog, "void java.lang.Object.wait()"));
	assert_int_equal(catalog_frame(catalog, id)->traits.layer, LAYER_RUNTIME);
	catalog_destroy(catalog);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(functions_get_their_runtime_layer_and_purpose),
		cmocka_unit_test(a_file_tells_its_runtime),
		cmocka_unit_test(a_frame_that_is_named_late_is_classified_then),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Whose code a Python function is, and its tables of lines. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/memory.h"
#include "runtime/python/lines.h"
#include "runtime/python/names.h"

#include <cmocka.h>

static void code_is_told_by_its_file(void **state)
{
	static const struct {
		const char *name, *file;
		enum layer layer;
		enum primitive primitive;
	} cases[] = {
		{ "index", "/srv/shop/views.py", LAYER_APPLICATION, 0 },
		{ "wait", "/srv/shop/threading.py", LAYER_APPLICATION, 0 },
		{ "<module>", "/srv/shop/bin/serve.py", LAYER_APPLICATION, 0 },
		{ "<module>", "/usr/bin/gunicorn", LAYER_LIBRARY, 0 },
		{ "Flask.run", "/usr/lib/python3/dist-packages/flask/app.py", LAYER_LIBRARY, 0 },
		{ "get", "/srv/env/lib/python3.12/site-packages/requests/api.py", LAYER_LIBRARY,
		  0 },
		{ "_find_and_load", "<frozen importlib._bootstrap>", LAYER_RUNTIME, 0 },
		{ "Event.wait", "/usr/lib64/python3.12/threading.py", LAYER_RUNTIME,
		  PRIMITIVE_CONDITION },
		{ "Barrier.wait", "/usr/lib/python3.11/threading.py", LAYER_RUNTIME,
		  PRIMITIVE_BARRIER },
		{ "acquire", "/usr/lib/python3.9/threading.py", LAYER_RUNTIME,
		  PRIMITIVE_SEMAPHORE },
		{ "Thread.join", "/usr/lib/python3.13/threading.py", LAYER_RUNTIME,
		  PRIMITIVE_JOIN },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct frame_traits traits = python_classify(cases[i].name, cases[i].file);

		assert_int_equal(traits.layer, cases[i].layer);
		assert_int_equal(traits.primitive, cases[i].primitive);
	}
}

/* In each, the first 4 bytes of code are on line 11, the next 4 on line 111, and then comes 109. */
static void lines_go_far_forward_and_back(void **state)
{
	static const uint8_t starts[] = { 0, 1, 4, 100, 4, 0xfe };
	static const uint8_t ranges[] = { 4, 1, 4, 100, 2, 0xfe, 2, 0x80 };
	static const uint8_t locations[] = { 0xd9, 0, 5, 0xe9, 0x48, 3, 0xe8, 5, 0xf8 };
	const struct python_lines tables[] = { { 9, 10, starts, sizeof(starts) },
					       { 10, 10, ranges, sizeof(ranges) },
					       { 11, 10, locations, sizeof(locations) } };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		assert_int_equal(python_line_at(&tables[i], -2), 10);
		assert_int_equal(python_line_at(&tables[i], 2), 11);
		assert_int_equal(python_line_at(&tables[i], 4), 111);
		assert_int_equal(python_line_at(&tables[i], 8), 109);
		/* From 3.10 an instruction may have no line. */
		assert_int_equal(python_line_at(&tables[i], 10), i ? 0 : 109);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(code_is_told_by_its_file),
		cmocka_unit_test(lines_go_far_forward_and_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

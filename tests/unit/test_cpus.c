#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "record/common/cpus.h"

static void lists_come_back_tidy(void **state)
{
	static const char *const cases[][2] = {
		{ "0", "0" },
		{ "0-3,8", "0-3,8" },
		{ " 8 , 0 - 2,3\r\n", "0-3,8" },
		{ "1,1,0-1", "0-1" },
		{ "63-64,127,8191", "63-64,127,8191" },
		{ "0-8191", "0-8191" },
		{ "010", "10" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cpus cpus;

		assert_null(cpus_parse(cases[i][0], &cpus));

		AUTO_FREE char *text = cpus_format(&cpus);

		assert_string_equal(text, cases[i][1]);
	}
}

static void the_longest_list_fits(void **state)
{
	struct cpus cpus = { 0 }, again;

	(void)state;
	for (int cpu = 0; cpu < CPUS_MAX; cpu++)
		if (cpu % 3)
			cpus_add(&cpus, cpu);

	AUTO_FREE char *text = cpus_format(&cpus);

	assert_null(cpus_parse(text, &again));
	assert_memory_equal(&cpus, &again, sizeof(cpus));
}

static void bad_lists_are_explained(void **state)
{
	static const char *const cases[][2] = {
		{ "", "like 0-3,8" },       { "a", "like 0-3,8" },
		{ "1,", "like 0-3,8" },     { "-1", "like 0-3,8" },
		{ "1-", "like 0-3,8" },     { "1 2", "like 0-3,8" },
		{ "3-1", "write 1-3" },     { "8192", "8191" },
		{ "0-4294967296", "8191" }, { "99999999999999999999999", "8191" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cpus cpus;
		struct error *error = cpus_parse(cases[i][0], &cpus);

		assert_true(error && error->usage && strstr(error->message, cases[i][1]));
		error_destroy(error);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_come_back_tidy),
		cmocka_unit_test(the_longest_list_fits),
		cmocka_unit_test(bad_lists_are_explained),
	};

	return cmocka_run_group_tests_name("cpus", tests, NULL, NULL);
}

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/units.h"

static uint64_t duration(const char *text, uint64_t bare_unit_ns)
{
	uint64_t ns = UINT64_MAX;

	assert_null(parse_duration(text, bare_unit_ns, &ns));
	return ns;
}

static uint64_t size(const char *text, uint64_t bare_unit)
{
	uint64_t bytes = UINT64_MAX;

	assert_null(parse_size(text, bare_unit, &bytes));
	return bytes;
}

static void expect_refusal(struct error *error, const char *words)
{
	assert_true(error && error->usage && strstr(error->message, words));
	error_destroy(error);
}

static void durations_are_exact_in_any_spelling(void **state)
{
	static const char *const spellings[] = {
		"1.5ms", "1.5 MS", " 1500us\r\n", "1500µs", ".0015s", "1500000ns", "1.50msec",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		assert_int_equal(duration(spellings[i], 0), 1500000);
	assert_int_equal(duration("1m", 0), 60 * NS_PER_S);
	assert_int_equal(duration("0.29s", 0), 290 * NS_PER_MS);
	assert_int_equal(duration("1m30s", 0), 90 * NS_PER_S);
	assert_int_equal(duration("1 h 2 MIN 0.5 s", NS_PER_S), 3720500 * NS_PER_MS);
	assert_int_equal(duration("2h", 0), 7200 * NS_PER_S);
}

static void a_bare_number_needs_a_default_unit(void **state)
{
	uint64_t ns;

	(void)state;
	assert_int_equal(duration("2.5", NS_PER_S), 2500 * NS_PER_MS);
	assert_int_equal(duration("0", 0), 0);
	expect_refusal(parse_duration("5", 0, &ns), "needs a unit");
	expect_refusal(parse_duration("1m30", NS_PER_S, &ns), "needs a unit");
}

static void wrong_durations_are_refused(void **state)
{
	static const char *const wrong[] = {
		"", "ms", ".", "-1s", "1.2.3s", "1,5s", "1e3s", "5 parsecs", "1s 2s", "30s1m",
	};
	uint64_t ns;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		expect_refusal(parse_duration(wrong[i], NS_PER_S, &ns), "is not a time");
	expect_refusal(parse_duration("18446744073709551617ns", 0, &ns), "too large");
	expect_refusal(parse_duration("999999999999999999999999h", 0, &ns), "too large");
}

static void sizes_are_binary(void **state)
{
	uint64_t bytes;

	(void)state;
	assert_int_equal(size("64K", 1), 65536);
	assert_int_equal(size("8m", 1), 8 << 20);
	assert_int_equal(size("8 MiB", 1), 8 << 20);
	assert_int_equal(size("0.5G", 1), 512 << 20);
	assert_int_equal(size("4", 4096), 16384);
	expect_refusal(parse_size("8X", 1, &bytes), "is not a size");
}

static void integers_stay_in_their_range(void **state)
{
	static const char *const wrong[] = { "0", "11", "1.5", "3x", "", "18446744073709551617" };
	uint64_t value = 0;

	(void)state;
	assert_null(parse_integer(" 10 ", 1, 10, &value));
	assert_int_equal(value, 10);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		expect_refusal(parse_integer(wrong[i], 1, 10, &value), "from 1 to 10");
}

static void figures_have_three_digits(void **state)
{
	(void)state;
	assert_string_equal(format_duration(0).text, "0 ns");
	assert_string_equal(format_duration(999).text, "999 ns");
	assert_string_equal(format_duration(1500000).text, "1.50 ms");
	assert_string_equal(format_duration(9996000).text, "10.0 ms");
	assert_string_equal(format_duration(999600000).text, "1.00 s");
	assert_string_equal(format_duration(7200 * NS_PER_S).text, "7200 s");
	assert_string_equal(format_size(8 << 20).text, "8.00 MiB");
	assert_string_equal(format_count(999).text, "999");
	assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_are_exact_in_any_spelling),
		cmocka_unit_test(a_bare_number_needs_a_default_unit),
		cmocka_unit_test(wrong_durations_are_refused),
		cmocka_unit_test(sizes_are_binary),
		cmocka_unit_test(integers_stay_in_their_range),
		cmocka_unit_test(figures_have_three_digits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

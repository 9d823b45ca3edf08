/* From the text of --time to instants of a recording. */
#include "analysis/scan/filter.h"
#include "cli/time_option.h"
#include "scan_support.h"

#define OPEN INT64_MAX

/* It starts at 2023-11-14 23:59:50 in its zone, an hour east of UTC, and lasts a minute. */
static const struct record_info info = {
	.start_ns = 200000 * NS_PER_S,
	.start_unix_ns = 1700002790 * NS_PER_S,
	.utc_offset_s = 3600,
};

static void assert_range(const char *text, int64_t from_ms, int64_t to_ms)
{
	struct filter filter = { 0 };

	assert_null(parse_time_range(text, &filter.from, &filter.to));

	struct interval range = time_range_resolve(&filter, &info, info.start_ns + 60 * NS_PER_S);

	assert_int_equal(range.from_ns, from_ms == OPEN ? 0 : info.start_ns + from_ms * MS);
	assert_int_equal(range.to_ns, to_ms == OPEN ? UINT64_MAX : info.start_ns + to_ms * MS);
}

TEST(offsets_count_from_the_start)
{
	assert_range("1.5,3", 1500, 3000);
	assert_range(" 200MS , 1m\r\n", 200, 60000);
	assert_range("2,", 2000, OPEN);
	assert_range(",2", OPEN, 2000);
}

TEST(times_of_day_are_local_and_cross_midnight)
{
	assert_range("23:59:52.25,23:59:55", 2250, 5000);
	assert_range("23:59:55,00:00:05", 5000, 15000);
	assert_range("0:00,00:00:05", 10000, 15000);
	assert_range("23:59,00:01", -50000, 70000);
	assert_range("1,00:00:05", 1000, 15000);
}

TEST(a_lone_time_of_day_is_the_nearest)
{
	assert_range("23:59:00,", -50000, OPEN);
	assert_range("00:00:10,", 20000, OPEN);
	assert_range(",00:05", OPEN, 310000);
	assert_range(",23:00", OPEN, -3590000);
}

TEST(dates_may_name_their_zone)
{
	assert_range("2023-11-14 23:59:51,2023/11/15 00:00:01.5", 1000, 11500);
	assert_range("2023-11-14T22:59:51Z,2023-11-14 23:00:00 utc", 1000, 10000);
	assert_range("2023-11-15T04:29:51+05:30,2023-11-14t18:00:00-0500", 1000, 10000);
}

TEST(what_is_no_range_is_refused)
{
	static const char *const texts[] = {
		"",          "5",           "1,2,3",       "3,1",
		"2,2",       ",0",          "-1,2",        "soon,",
		"24:00,",    "12:60,",      "12:00:,",     "12:00:05x,",
		"12:00 pm,", "12:05,12:01", "12:00,12:00", "2023-02-30 12:00,",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct time_bound from, to;
		struct error *error = parse_time_range(texts[i], &from, &to);

		if (!error || !error->usage)
			fail_msg("'%s' was taken", texts[i]);
		error_destroy(error);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(offsets_count_from_the_start),
		cmocka_unit_test(times_of_day_are_local_and_cross_midnight),
		cmocka_unit_test(a_lone_time_of_day_is_the_nearest),
		cmocka_unit_test(dates_may_name_their_zone),
		cmocka_unit_test(what_is_no_range_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

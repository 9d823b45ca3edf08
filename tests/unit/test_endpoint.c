#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/scan/endpoint.h"

static void each_duration_lies_in_its_bucket(void **state)
{
	(void)state;
	for (unsigned bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
		assert_int_equal(latency_bucket(latency_floor_ns(bucket)), bucket);
		assert_int_equal(latency_bucket(latency_floor_ns(bucket + 1) - 1), bucket);
	}
	assert_int_equal(latency_bucket(UINT64_MAX), LATENCY_BUCKETS - 1);
}

static void add(struct endpoint_totals *totals, uint64_t duration_ns)
{
	endpoint_totals_add_bucket(totals, latency_bucket(duration_ns), 1);
	endpoint_totals_add_counts(
		totals, &(struct request_counts){ .answered = 1, .max_ns = duration_ns });
}

static void percentiles_of_merged_totals_are_right_to_half_a_bucket(void **state)
{
	struct endpoint_totals slow = { 0 }, quick = { 0 };

	(void)state;
	assert_int_equal(endpoint_percentile_ns(&slow, 50), 0);
	for (uint64_t step = 1; step <= 1000; step++)
		add(step > 600 ? &slow : &quick, step * 100000);
	endpoint_totals_merge(&slow, &quick);
	assert_int_equal(slow.counts.answered, 1000);
	for (uint64_t percent = 1; percent < 100; percent++)
		assert_in_range(endpoint_percentile_ns(&slow, percent), percent * 968000,
				percent * 1032000);
	assert_int_equal(endpoint_percentile_ns(&slow, 100), 100000000);
	vec_deinit(&slow.latencies);
	vec_deinit(&quick.latencies);
}

static bool has_turns(struct request_counts counts)
{
	counts.answered = counts.answered ?: 1000;
	return endpoint_has_turns(&(struct endpoint_totals){ .counts = counts });
}

static void parts_in_one_direction_are_still_turns(void **state)
{
	(void)state;
	assert_true(has_turns((struct request_counts){ .split_requests = 1000 }));
	assert_true(has_turns((struct request_counts){ .split_answers = 1000, .overlapped = 9 }));
	assert_true(has_turns((struct request_counts){ .streamed = 10 }));
	assert_false(
		has_turns((struct request_counts){ .split_requests = 100, .split_answers = 100 }));
	assert_false(has_turns((struct request_counts){ .overlapped = 10 }));
	assert_false(has_turns((struct request_counts){ .answered = 2, .streamed = 1 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_duration_lies_in_its_bucket),
		cmocka_unit_test(percentiles_of_merged_totals_are_right_to_half_a_bucket),
		cmocka_unit_test(parts_in_one_direction_are_still_turns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

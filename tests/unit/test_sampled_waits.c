/* What the waits weigh that the passes of --sample-only meet. */
#include "record/threads/sampled_waits.h"
#include "scan_support.h"

enum {
	SERIAL = 7
};

static struct sampled_waits waits;
static struct decoded_event events[2];

/* Passes come every 100 ms. That at 200 meets a wait that began at 190. */
static void meet_wait(uint32_t stride)
{
	waits = (struct sampled_waits){ .threshold_ns = 100 * MS, .stride = stride };
	sampled_waits_end_pass(&waits, 100 * MS);
	sampled_waits_begin(&waits, &(struct raw_header){ .task.serial = SERIAL },
			    &(struct raw_account){ .since_ns = 190 * MS, .state = RAW_BLOCKED });
	sampled_waits_end_pass(&waits, 200 * MS);
}

static size_t end_wait(uint64_t seen_over_ns, struct raw_wait_end end)
{
	struct raw_header header = { .time_ns = seen_over_ns, .task.serial = SERIAL };
	size_t count = sampled_waits_end(&waits, &header, &end, events);

	assert_null(sampled_waits_find(&waits, SERIAL));
	sampled_waits_clear(&waits);
	return count;
}

static void assert_sample(const struct decoded_event *event, uint64_t weight_ns)
{
	assert_int_equal(event->header.kind, RAW_SHORT_WAIT);
	assert_int_equal(event->wait.raw.weight_ns, weight_ns);
}

TEST(a_short_wait_weighs_the_time_since_the_pass_before_times_the_stride)
{
	meet_wait(3);
	assert_int_equal(end_wait(300 * MS, (struct raw_wait_end){ .time_ns = 200 * MS }), 1);
	assert_sample(events, 300 * MS);
}

TEST(the_first_pass_does_not_stand_for_the_time_since_the_machine_started)
{
	waits = (struct sampled_waits){ .threshold_ns = 100 * MS, .stride = 1 };
	sampled_waits_begin(&waits, &(struct raw_header){ .task.serial = SERIAL },
			    &(struct raw_account){ .since_ns = 9000 * MS, .state = RAW_BLOCKED });
	sampled_waits_end_pass(&waits, 9002 * MS);
	assert_int_equal(end_wait(9100 * MS, (struct raw_wait_end){ .time_ns = 9002 * MS }), 1);
	assert_sample(events, 2 * MS);
}

TEST(a_pass_after_the_exit_adds_nothing_to_a_thread_s_last_wait)
{
	for (int is_drained_late = 0; is_drained_late < 2; is_drained_late++) {
		struct raw_wait_end end = { .time_ns = 210 * MS, .is_exact = true };

		meet_wait(1);
		if (is_drained_late)
			sampled_waits_end_pass(&waits, 300 * MS);
		assert_int_equal(end_wait(220 * MS, end), 1);
		assert_sample(events, 100 * MS);
	}
}

TEST(a_long_wait_whose_end_is_unknown_gets_half_of_the_time_in_doubt)
{
	meet_wait(1);
	sampled_waits_end_pass(&waits, 300 * MS);
	assert_int_equal(end_wait(400 * MS, (struct raw_wait_end){ .time_ns = 300 * MS }), 2);
	assert_int_equal(events[0].header.kind, RAW_WAIT);
	assert_int_equal(events[0].wait.raw.blocked_ns, 110 * MS);
	assert_sample(&events[1], 50 * MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_short_wait_weighs_the_time_since_the_pass_before_times_the_stride),
		cmocka_unit_test(
			the_first_pass_does_not_stand_for_the_time_since_the_machine_started),
		cmocka_unit_test(a_pass_after_the_exit_adds_nothing_to_a_thread_s_last_wait),
		cmocka_unit_test(a_long_wait_whose_end_is_unknown_gets_half_of_the_time_in_doubt),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

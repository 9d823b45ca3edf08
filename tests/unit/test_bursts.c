/* The samples of each part of a thread's bursts stand for that part's exact time. */
#include "scan_support.h"

struct tallying_sink {
	struct sink *sink;
	const uint64_t *burst_ns;
};

static void put_with_bursts(void *context, const struct record *original)
{
	const struct tallying_sink *tallying = context;
	struct record record = *original;

	if (record.type == RECORD_THREAD_END)
		memcpy(record.thread_end.tally.burst_ns, tallying->burst_ns,
		       sizeof(record.thread_end.tally.burst_ns));
	assert_null(sink_put(tallying->sink, &record));
}

struct scene {
	uint64_t burst_ns[BURST_PARTS];
	unsigned samples[BURST_PARTS];
};

/* A thread runs for 200 ms. The first 100 are sampled each millisecond, in steady(). The rest holds
 * the samples of the bursts' parts, in a(), b(), c() and d(). */
static struct timeline scan_scene(struct scene scene, struct filter filter)
{
	static const char *const names[BURST_PARTS] = { "a", "b", "c", "d" };
	struct synthetic *s = synthetic_create();
	thread_id thread = synthetic_thread(s, 100, 100, "server", 0);
	struct tallying_sink tallying = { .burst_ns = scene.burst_ns };

	for (int i = 0; i < 100; i++)
		synthetic_run(s, thread, MS, "steady");
	for (int part = 0; part < BURST_PARTS; part++)
		for (unsigned i = 0; i < scene.samples[part]; i++)
			synthetic_run(s, thread, MS, names[part])->burst_part = part + 1;
	synthetic_run(s, thread, 200 * MS - synthetic_now(s, thread), NULL);
	synthetic_exit(s, thread);
	assert_null(sink_create(synthetic_sink_options(s), synthetic_catalog(s), &tallying.sink));
	synthetic_play(s, 500 * MS, put_with_bursts, &tallying);
	sink_destroy(tallying.sink);

	struct timeline timeline = scan_file(synthetic_sink_options(s)->path, filter);

	synthetic_destroy(s);
	return timeline;
}

static void assert_width(const struct timeline *timeline, const char *name, uint64_t ns)
{
	assert_in_range(sampled_ns(timeline, 0, STATE_ON_CPU, name), ns - US, ns + US);
}

TEST(parts_with_too_few_or_too_many_samples_get_their_own_time)
{
	TIMELINE timeline = scan_scene(
		(struct scene){ { 40 * MS, 30 * MS, 20 * MS, 10 * MS }, { 1, 3, 20, 40 } },
		(struct filter){ 0 });

	assert_width(&timeline, "a", 40 * MS);
	assert_width(&timeline, "b", 30 * MS);
	assert_width(&timeline, "c", 20 * MS);
	assert_width(&timeline, "d", 10 * MS);
	assert_width(&timeline, "steady", 100 * MS);
}

TEST(the_time_of_a_part_without_samples_goes_to_no_function)
{
	TIMELINE timeline =
		scan_scene((struct scene){ { 60 * MS, 40 * MS }, { 0, 5 } }, (struct filter){ 0 });

	assert_width(&timeline, "[no stack: not sampled]", 60 * MS);
	assert_width(&timeline, "b", 40 * MS);
	assert_width(&timeline, "steady", 100 * MS);
}

TEST(samples_that_all_come_late_stand_for_the_first_part_too)
{
	TIMELINE timeline =
		scan_scene((struct scene){ { 20 * MS, 8 * MS, 72 * MS }, { 0, 18, 72 } },
			   (struct filter){ 0 });

	assert_width(&timeline, "b", 28 * MS);
	assert_width(&timeline, "c", 72 * MS);
	assert_width(&timeline, "steady", 100 * MS);
}

TEST(a_part_that_is_due_few_samples_is_pooled_with_the_next)
{
	TIMELINE timeline =
		scan_scene((struct scene){ { 2 * MS, 98 * MS }, { 1, 49 } }, (struct filter){ 0 });

	assert_width(&timeline, "a", 2 * MS);
	assert_width(&timeline, "b", 98 * MS);

	TIMELINE unlucky =
		scan_scene((struct scene){ { 2 * MS, 98 * MS }, { 0, 50 } }, (struct filter){ 0 });

	assert_width(&unlucky, "b", 100 * MS);
}

TEST(a_range_weighs_its_samples_by_the_whole_run)
{
	TIMELINE timeline =
		scan_scene((struct scene){ { 100 * MS }, { 10 } }, between(50 * MS, 200 * MS));

	assert_width(&timeline, "a", 100 * MS);
	assert_width(&timeline, "steady", 50 * MS);
}

TEST(parts_that_claim_more_than_the_running_are_cut_to_it)
{
	TIMELINE timeline = scan_scene((struct scene){ { 150 * MS, NS_PER_S }, { 10, 10 } },
				       (struct filter){ 0 });

	assert_width(&timeline, "a", 150 * MS);
	assert_width(&timeline, "b", 50 * MS / 11);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parts_with_too_few_or_too_many_samples_get_their_own_time),
		cmocka_unit_test(the_time_of_a_part_without_samples_goes_to_no_function),
		cmocka_unit_test(samples_that_all_come_late_stand_for_the_first_part_too),
		cmocka_unit_test(a_part_that_is_due_few_samples_is_pooled_with_the_next),
		cmocka_unit_test(a_range_weighs_its_samples_by_the_whole_run),
		cmocka_unit_test(parts_that_claim_more_than_the_running_are_cut_to_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

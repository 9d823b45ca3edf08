/* The rules of the scan, one known answer each. */
#include "analysis/scan/record_filter.h"
#include "analysis/scan/scanner.h"
#include "analysis/summary/profile.h"
#include "scan_support.h"

#define START SYNTHETIC_START_NS
#define ALL ((struct filter){ .states = 0 })
#define SCRIPT CLEANUP(script_cleanup) struct synthetic *

static void script_cleanup(struct synthetic **s)
{
	synthetic_destroy(*s);
}

static const struct wait *only_wait(const struct timeline *timeline, thread_index thread)
{
	assert_int_equal(timeline->lanes.items[thread].waits.count, 1);
	return timeline->lanes.items[thread].waits.items;
}

static bool loses_all(const struct record_wait *wait)
{
	(void)wait;
	return true;
}

TEST(a_wait_across_checkpoints_is_one_wait)
{
	SCRIPT s = synthetic_create();
	thread_id t = synthetic_thread(s, 1, 1, "main", 0);

	synthetic_run(s, t, 10 * MS, "main");
	synthetic_wait(s, t, 2500 * MS, 600 * MS, "main;read");

	TIMELINE timeline = scan_file(synthetic_finish(s, 4000 * MS), ALL);
	const struct wait *wait = only_wait(&timeline, 0);

	assert_int_equal(wait->start_ns, START + 10 * MS);
	assert_false(wait->began_before || wait->unfinished);
	assert_totals(&timeline.recording.threads.items[0].totals, 900 * MS, 600 * MS, 2500 * MS);
	assert_int_equal(timeline.recording.threads.items[0].switches, 1);
}

TEST(a_wait_has_the_label_of_its_time_and_a_thread_its_longest)
{
	static const struct {
		const char *label;
		uint64_t ns;
	} waits[] = { { "db: idle", 30 * MS },
		      { "db: SELECT", 50 * MS },
		      { "db: idle", 30 * MS },
		      { "db: COMMIT", 40 * MS } };
	SCRIPT s = synthetic_create();
	thread_id t = synthetic_thread(s, 1, 1, "db", 0);

	for (size_t i = 0; i < ARRAY_SIZE(waits); i++) {
		synthetic_add(
			s, synthetic_now(s, t) + (int64_t)MS,
			&(struct record){ .type = RECORD_LABEL,
					  .label = { t, synthetic_string(s, waits[i].label) } });
		synthetic_wait(s, t, waits[i].ns, 0, "main;read");
	}

	TIMELINE timeline = scan_file(synthetic_finish(s, 151 * MS), ALL);
	const struct catalog *catalog = timeline.recording.catalog;

	for (size_t i = 0; i < ARRAY_SIZE(waits); i++)
		assert_string_equal(
			catalog_string(catalog,
				       timeline.lanes.items[0].waits.items[i].waiter->label),
			waits[i].label);
	assert_string_equal(catalog_string(catalog, timeline.recording.threads.items[0].label),
			    "db: idle");
}

TEST(a_program_that_a_script_starts_does_not_keep_its_label)
{
	SCRIPT s = synthetic_create();
	thread_id t = synthetic_thread(s, 1, 1, "tar", 0);
	const char *labels[] = { "backup.sh", NULL };

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		struct record_label label = { .thread = t,
					      .label = synthetic_string(s, labels[i]) };

		synthetic_add(s, synthetic_now(s, t) + (int64_t)MS,
			      &(struct record){ .type = RECORD_LABEL, .label = label });
		synthetic_wait(s, t, 30 * MS, 0, "main;read");
	}

	TIMELINE timeline = scan_file(synthetic_finish(s, 61 * MS), ALL);

	assert_int_not_equal(timeline.lanes.items[0].waits.items[0].waiter->label, 0);
	assert_int_equal(timeline.recording.threads.items[0].label, 0);
}

TEST(a_thread_that_never_wakes_waits_for_the_whole_window)
{
	SCRIPT s = synthetic_create();
	thread_id t = synthetic_thread(s, 1, 1, "stuck", -5);
	thread_id owner = synthetic_thread(s, 1, 2, "owner", 0);

	synthetic_block(s, t, 60000 * MS, "main;lock", REASON_FUTEX, "m");
	synthetic_lock_owner(s, t, owner);

	/* Shorter than the threshold, and still a wait. */
	TIMELINE timeline = scan_file(synthetic_finish(s, 300 * US), ALL);
	const struct wait *wait = only_wait(&timeline, 0);

	assert_int_equal(wait->start_ns, START);
	assert_int_equal(wait->blocked_ns, 300 * US);
	assert_true(wait->began_before && wait->unfinished);
	assert_int_equal(wait->waiter->lock_owner, 1);
}

TEST(a_young_wait_at_the_end_is_short_time_on_its_own_stack)
{
	SCRIPT s = synthetic_create();
	thread_id t = synthetic_thread(s, 1, 1, "main", 0);

	synthetic_run(s, t, 10 * MS, "main");
	synthetic_wait(s, t, 100 * US, 50 * MS, "main;read");

	TIMELINE timeline = scan_file(synthetic_finish(s, 10 * MS + 400 * US), ALL);

	assert_int_equal(timeline.lanes.items[0].waits.count, 0);
	assert_int_equal(sampled_ns(&timeline, 0, STATE_BLOCKED, "read"), 100 * US);
	assert_int_equal(sampled_ns(&timeline, 0, STATE_RUNNABLE, "read"), 300 * US);
}

TEST(a_wait_whose_end_was_lost_lasts_until_it_was_last_seen)
{
	SCRIPT s = synthetic_create();
	thread_id t = synthetic_thread(s, 1, 1, "main", -7000 * (int64_t)MS);

	synthetic_wait(s, t, 9400 * MS, 0, "main;read");
	synthetic_lose(s, t, STATE_BLOCKED, 9400 * MS);
	for (int i = 0; i < 200; i++)
		synthetic_short_wait(s, t, 500 * US, 0, "main;poll");

	TIMELINE timeline = scan_file(finish_losing(s, 3000 * MS, loses_all), ALL);
	const struct wait *wait = only_wait(&timeline, 0);

	assert_int_equal(wait->blocked_ns, 2000 * MS);
	assert_true(wait->began_before && wait->unfinished);
	assert_int_equal(sampled_ns(&timeline, 0, STATE_BLOCKED, MARKER_LOST), 400 * MS);
	assert_int_equal(sampled_ns(&timeline, 0, STATE_BLOCKED, "poll"), 100 * MS);
}

TEST(a_lost_wait_that_no_checkpoint_saw_is_not_invented)
{
	SCRIPT s = synthetic_create();
	thread_id t = synthetic_thread(s, 1, 1, "main", 0);

	synthetic_run(s, t, 100 * MS, "main");
	synthetic_wait(s, t, 500 * MS, 0, "main;read");
	synthetic_lose(s, t, STATE_BLOCKED, 500 * MS);

	TIMELINE timeline = scan_file(finish_losing(s, 1000 * MS, loses_all), ALL);

	assert_int_equal(timeline.lanes.items[0].waits.count, 0);
	assert_int_equal(sampled_ns(&timeline, 0, STATE_BLOCKED, MARKER_LOST), 500 * MS);
}

TEST(a_short_wait_over_the_start_counts_only_from_there)
{
	SCRIPT s = synthetic_create();
	thread_id t = synthetic_thread(s, 1, 1, "main", -300 * (int64_t)US);

	synthetic_short_wait(s, t, 400 * US, 50 * US, NULL);

	TIMELINE timeline = scan_file(synthetic_finish(s, MS), ALL);

	assert_int_equal(timeline.lanes.items[0].waits.count, 0);
	assert_totals(&timeline.recording.threads.items[0].totals, 850 * US, 50 * US, 100 * US);
}

TEST(samples_share_out_the_exact_time_and_the_lost_share)
{
	SCRIPT s = synthetic_create();
	thread_id t = synthetic_thread(s, 1, 1, "main", 0);

	/* Weights in cycles. */
	synthetic_run(s, t, 10 * MS, "main;a")->weight = 1000;
	synthetic_run(s, t, 10 * MS, "main;b")->weight = 3000;
	synthetic_run(s, t, 10 * MS, "")->weight = 2000;
	synthetic_lose(s, t, STATE_ON_CPU, 4000);
	synthetic_short_wait(s, t, 0, 200 * US, NULL);

	TIMELINE timeline = scan_file(synthetic_finish(s, 100 * MS + 200 * US), ALL);

	assert_int_equal(sampled_ns(&timeline, 0, STATE_ON_CPU, "a"), 10 * MS);
	assert_int_equal(sampled_ns(&timeline, 0, STATE_ON_CPU, "b"), 30 * MS);
	assert_int_equal(sampled_ns(&timeline, 0, STATE_ON_CPU, MARKER_LOST), 60 * MS);
	assert_int_equal(sampled_ns(&timeline, 0, STATE_RUNNABLE, MARKER_UNSAMPLED), 200 * US);
}

TEST(the_time_filter_cuts_waits_and_counts_only_those_inside)
{
	SCRIPT s = synthetic_create();
	thread_id t = synthetic_thread(s, 1, 1, "main", 0);

	synthetic_wait(s, t, 300 * MS, 0, "main;first");
	synthetic_wait(s, t, 20 * MS, 0, "main;second");
	synthetic_wait(s, t, 100 * MS, 100 * MS, "main;third");
	synthetic_span(s, t, "call", 300 * MS);

	TIMELINE timeline = scan_file(synthetic_finish(s, 1000 * MS), between(310 * MS, 450 * MS));
	const struct thread *thread = &timeline.recording.threads.items[0];
	const struct lane *lane = &timeline.lanes.items[0];

	assert_totals(&thread->totals, 0, 30 * MS, 110 * MS);
	assert_int_equal(lane->waits.count, 2);
	assert_true(lane->waits.items[0].began_before && lane->waits.items[1].unfinished);
	assert_int_equal(lane->spans.count, 0);
	assert_int_equal(thread->switches, 1);
	/* 20 ms is under 2^25 ns. */
	assert_int_equal(timeline.recording.histograms.items[0].counts[15], 1);
	assert_int_equal(timeline.recording.start_unix_ns, SYNTHETIC_START_UNIX_NS + 310 * MS);
}

TEST(a_range_outside_the_recording_is_an_error)
{
	SCRIPT s = synthetic_create();
	const char *path = synthetic_finish(s, 1000 * MS);
	const struct input input = { .paths = { &path, 1, 1 },
				     .filter = between(1000 * MS, 2000 * MS) };
	TIMELINE timeline = { 0 };
	struct error *error = timeline_load(&timeline, &input, TIMELINE_SELECTED);

	assert_non_null(error);
	assert_non_null(strstr(error->message, "from 22:13:20.000 to 22:13:21.000"));
	error_destroy(error);
}

TEST(the_runnable_part_alone_starts_at_the_wake_up)
{
	SCRIPT s = synthetic_create();

	synthetic_wait(s, synthetic_thread(s, 1, 1, "main", 0), 30 * MS, 5 * MS, "main;read");

	TIMELINE timeline = scan_file(synthetic_finish(s, 100 * MS),
				      (struct filter){ .states = 1U << STATE_RUNNABLE });
	const struct wait *wait = only_wait(&timeline, 0);

	assert_int_equal(wait->start_ns, START + 30 * MS);
	assert_int_equal(wait->blocked_ns, 0);
	assert_int_equal(timeline.lanes.items[0].samples.count, 0);
	assert_totals(&timeline.recording.threads.items[0].totals, 65 * MS, 5 * MS, 30 * MS);
}

TEST(a_thread_matches_by_the_name_that_it_had_at_the_time)
{
	SCRIPT s = synthetic_create();
	thread_id parent = synthetic_thread(s, 1, 1, "server", 0);
	thread_id child = synthetic_thread(s, 1, 2, "server", MS);
	char *name = "a-very-long-worker-name";

	synthetic_wait(s, parent, 50 * MS, 0, "main;join");
	synthetic_wait(s, child, 0, 5 * MS, "start");
	synthetic_rename(s, child, "a-very-long-wor");
	synthetic_wait(s, child, 7 * MS, 0, "job");
	synthetic_run(s, child, 3 * MS, "job");
	synthetic_rename(s, child, "idle");
	synthetic_run(s, child, 84 * MS, "spin");

	TIMELINE timeline = scan_file(synthetic_finish(s, 100 * MS),
				      (struct filter){ .comms = { &name, 1, 1 } });
	const struct thread *threads = timeline.recording.threads.items;
	const struct lane *lane = &timeline.lanes.items[1];

	assert_false(threads[0].selected);
	assert_int_equal(timeline.lanes.items[0].waits.count, 0);
	assert_int_equal(only_wait(&timeline, 1)->blocked_ns, 7 * MS);

	struct stretch_cursor cursor = { 0 };

	assert_totals(&lane_next_stretch(lane, &cursor)->totals, 3 * MS, 0, 0);
	assert_null(lane_next_stretch(lane, &cursor));
	assert_totals(&threads[1].totals, 3 * MS, 0, 7 * MS);
	assert_string_equal(catalog_string(timeline.recording.catalog, threads[1].comm),
			    "a-very-long-wor");
}

TEST(another_host_is_aligned_by_its_wall_clock)
{
	SCRIPT early = synthetic_create();
	SCRIPT late = synthetic_create();

	synthetic_wait(early, synthetic_thread(early, 1, 1, "a", 0), 50 * MS, 0, "main");
	synthetic_wait(late, synthetic_thread(late, 1, 1, "b", 0), 50 * MS, 0, "main");
	synthetic_info(late)->host = synthetic_string(late, "other");
	synthetic_info(late)->start_unix_ns += 300 * MS;

	const char *paths[] = { synthetic_finish(late, 100 * MS),
				synthetic_finish(early, 100 * MS) };
	TIMELINE timeline = scan_input(&(struct input){ .paths = { paths, 2, 2 } });

	assert_true(timeline.recording.many_hosts);
	assert_int_equal(only_wait(&timeline, 0)->start_ns, START);
	assert_int_equal(only_wait(&timeline, 1)->start_ns, START + 300 * MS);
	assert_int_equal(timeline.recording.end_ns, START + 400 * MS);
	assert_int_equal(timeline.recording.recorded_ns, 200 * MS);
}

static const char *count_once(struct synthetic *s, const char *first, const char *second)
{
	struct record_info *info = synthetic_info(s);
	struct record_sample *sample =
		synthetic_run(s, synthetic_thread(s, 1, 1, "main", 0), MS, "main");

	info->counter_count = 2;
	info->counters[0] = synthetic_string(s, first);
	info->counters[1] = synthetic_string(s, second);
	sample->counters[0] = 1;
	sample->counters[1] = 10;
	return synthetic_finish(s, MS);
}

TEST(counters_of_several_files_go_by_name)
{
	SCRIPT one = synthetic_create();
	SCRIPT other = synthetic_create();
	const char *paths[] = { count_once(one, "cycles", "faults"),
				count_once(other, "faults", "misses") };
	CLEANUP(recording_deinit) struct recording recording = { 0 };
	CLEANUP(profile_deinit) struct profile profile = { 0 };

	assert_null(profile_load(&profile, &recording, &(struct input){ .paths = { paths, 2, 2 } },
				 &(struct profile_options){ .counter = "Faults" }));
	assert_int_equal(profile.entries.count, 1);
	assert_int_equal(profile.entries.items[0].weight, 11);
	/* They are also two recordings of one thread at one time. */
	assert_int_equal(recording.notes.count, 1);
}

struct live {
	struct scanner *scanner;
	VEC(struct wait_event) waits;
	bool loses_wait;
};

static void keep_wait(void *context, const struct wait_event *wait)
{
	vec_push(&((struct live *)context)->waits, *wait);
}

static void feed(void *context, const struct record *record)
{
	const struct live *live = context;

	scanner_put(live->scanner, record);
	if (record->type == RECORD_CHECKPOINT)
		scanner_finish(live->scanner);
}

/* Shows the wait as open at a checkpoint just after its end, as a race in the recorder can. */
static void feed_late(void *context, const struct record *record)
{
	static struct record open, held;
	struct scanner *scanner = ((struct live *)context)->scanner;

	if (record->type == RECORD_WAIT) {
		held = *record;
	} else if (record->type == RECORD_PROGRESS && record->progress.state == STATE_BLOCKED) {
		open = *record;
		scanner_put(scanner, record);
	} else if (record->type == RECORD_PROGRESS && held.type == RECORD_WAIT) {
		scanner_put(scanner, &open);
	} else {
		scanner_put(scanner, record);
	}
	if (record->type == RECORD_CHECKPOINT && held.type == RECORD_WAIT) {
		if (!((struct live *)context)->loses_wait)
			scanner_put(scanner, &held);
		held.type = RECORD_END;
	}
}

static struct totals play_live(struct live *live, uint64_t blocked_ns,
			       void (*take)(void *, const struct record *))
{
	SCRIPT s = synthetic_create();
	const struct scan_visitor visitor = { .context = live, .wait = keep_wait };
	struct recording recording = { .catalog = synthetic_catalog(s) };
	const struct scanner_options options = { .visitor = &visitor, .filter = &ALL };

	synthetic_wait(s, synthetic_thread(s, 1, 1, "main", 0), blocked_ns, 0, "main;read");
	live->scanner = scanner_create(&options, &recording);
	synthetic_play(s, 3000 * MS, take, live);
	scanner_finish(live->scanner);
	scanner_destroy(live->scanner);

	struct totals totals = recording.threads.items[0].totals;

	recording.catalog = NULL;
	recording_deinit(&recording);
	return totals;
}

TEST(a_live_scan_hands_out_an_open_wait_piece_by_piece)
{
	struct live live = { 0 };
	struct totals totals = play_live(&live, 2500 * MS, feed);

	assert_totals(&totals, 500 * MS, 0, 2500 * MS);
	assert_int_equal(live.waits.count, 3);
	assert_int_equal(live.waits.items[2].start_ns, START + 2000 * MS);
	assert_true(live.waits.items[2].began_before && !live.waits.items[2].unfinished);
	vec_deinit(&live.waits);
}

TEST(a_wait_may_end_before_a_checkpoint_that_showed_it_open)
{
	struct live live = { 0 };
	struct totals totals = play_live(&live, 2000 * MS - US, feed_late);

	assert_totals(&totals, 1000 * MS + US, 0, 2000 * MS - US);
	assert_int_equal(live.waits.count, 1);
	vec_deinit(&live.waits);
}

TEST(a_lost_wait_is_no_longer_than_the_totals_allow)
{
	struct live live = { .loses_wait = true };
	struct totals totals = play_live(&live, 2000 * MS - US, feed_late);

	assert_totals(&totals, 1000 * MS + US, 0, 2000 * MS - US);
	assert_int_equal(live.waits.items[0].blocked_ns, 2000 * MS - US);
	vec_deinit(&live.waits);
}

TEST(a_raised_threshold_holds_for_open_waits_too)
{
	SCRIPT s = synthetic_create();
	thread_id t = synthetic_thread(s, 1, 1, "main", 0);

	synthetic_add(s, MS,
		      &(struct record){ RECORD_DETAIL, .detail = { START + MS, 16 * MS, MS,
								   .sample_only = false } });
	synthetic_run(s, t, 995 * MS, "main");
	synthetic_short_wait(s, t, 10 * MS, 0, "main;read");

	TIMELINE timeline = scan_file(synthetic_finish(s, 1100 * MS), ALL);

	assert_int_equal(timeline.lanes.items[0].waits.count, 0);
	assert_int_equal(sampled_ns(&timeline, 0, STATE_BLOCKED, "read"), 10 * MS);
	assert_int_equal(timeline.recording.highest_threshold_ns, 16 * MS);
}

TEST(a_step_of_the_wall_clock_is_a_warning)
{
	static const int64_t steps_ns[] = { 100 * MS, 90 * NS_PER_S, -90 * (int64_t)NS_PER_S };
	static const char *const words[] = { "", "90.0 s ahead", "90.0 s back" };

	for (size_t i = 0; i < ARRAY_SIZE(steps_ns); i++) {
		SCRIPT s = synthetic_create();

		synthetic_thread(s, 1, 1, "main", 0);
		synthetic_checkpoint(s, 2 * NS_PER_S)->unix_ns += steps_ns[i];
		synthetic_checkpoint(s, 3 * NS_PER_S)->unix_ns += steps_ns[i];

		TIMELINE timeline = scan_file(synthetic_finish(s, 3 * NS_PER_S), ALL);
		const struct recording *recording = &timeline.recording;

		assert_int_equal(recording->notes.count, words[i][0] != '\0');
		vec_for_each(note, &recording->notes)
			assert_non_null(
				strstr(catalog_string(recording->catalog, note->text), words[i]));
	}
}

TEST(a_thread_that_execs_stays_selected_under_its_old_id)
{
	SCRIPT s = synthetic_create();
	thread_id t = synthetic_thread(s, 1, 2, "worker", 0);
	uint32_t old_tid = 2;
	const struct filter filter = { .tids = { &old_tid, 1, 1 } };
	CLEANUP(record_filter_deinit) struct record_filter raw = { 0 };

	synthetic_run(s, t, 10 * MS, "main");

	struct record_thread *exec = synthetic_rename(s, t, "next");

	exec->change = THREAD_EXECED;
	exec->tid = 1;

	TIMELINE timeline = scan_file(synthetic_finish(s, 20 * MS), filter);

	assert_true(timeline.recording.threads.items[0].selected);
	assert_null(record_filter_init(&raw, &filter, synthetic_path(s)));
	assert_true(record_filter_selects(
		&raw, timeline.recording.catalog,
		&(struct record){ RECORD_SAMPLE, .sample = { .thread = t, .time_ns = START } }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_across_checkpoints_is_one_wait),
		cmocka_unit_test(a_wait_has_the_label_of_its_time_and_a_thread_its_longest),
		cmocka_unit_test(a_program_that_a_script_starts_does_not_keep_its_label),
		cmocka_unit_test(a_thread_that_never_wakes_waits_for_the_whole_window),
		cmocka_unit_test(a_young_wait_at_the_end_is_short_time_on_its_own_stack),
		cmocka_unit_test(a_wait_whose_end_was_lost_lasts_until_it_was_last_seen),
		cmocka_unit_test(a_lost_wait_that_no_checkpoint_saw_is_not_invented),
		cmocka_unit_test(a_short_wait_over_the_start_counts_only_from_there),
		cmocka_unit_test(samples_share_out_the_exact_time_and_the_lost_share),
		cmocka_unit_test(the_time_filter_cuts_waits_and_counts_only_those_inside),
		cmocka_unit_test(a_range_outside_the_recording_is_an_error),
		cmocka_unit_test(the_runnable_part_alone_starts_at_the_wake_up),
		cmocka_unit_test(a_thread_matches_by_the_name_that_it_had_at_the_time),
		cmocka_unit_test(another_host_is_aligned_by_its_wall_clock),
		cmocka_unit_test(counters_of_several_files_go_by_name),
		cmocka_unit_test(a_live_scan_hands_out_an_open_wait_piece_by_piece),
		cmocka_unit_test(a_wait_may_end_before_a_checkpoint_that_showed_it_open),
		cmocka_unit_test(a_lost_wait_is_no_longer_than_the_totals_allow),
		cmocka_unit_test(a_raised_threshold_holds_for_open_waits_too),
		cmocka_unit_test(a_step_of_the_wall_clock_is_a_warning),
		cmocka_unit_test(a_thread_that_execs_stays_selected_under_its_old_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Time adds up under seeded random histories, ranges, losses and rotation. Every scan here also
 * passes the checks of scan_input(). */
#include <glob.h>

#include "analysis/scan/event_merge.h"
#include "analysis/scan/interval.h"
#include "base/map.h"
#include "scan_support.h"
#include "store_support.h"

enum {
	SEEDS = 40,
	THREADS = 4
};

/* What really happened, kept apart from the records. */
struct step {
	uint64_t start_ns, on_cpu_ns, blocked_ns, runnable_ns;
};

struct history {
	struct synthetic *s;
	uint64_t seed, end_ns;
	VEC(struct step) steps[THREADS]; /* by tid, less 1 */
	glob_t files;
};

static uint64_t below(struct history *history, uint64_t limit)
{
	return seeded_random(&history->seed) % limit;
}

static struct step random_step(struct history *history, thread_id thread)
{
	struct synthetic *s = history->s;
	const char *stacks[] = { "main;a", "main;b;c", "", NULL };
	const char *stack = stacks[below(history, ARRAY_SIZE(stacks))];
	struct step step = { .start_ns = SYNTHETIC_START_NS + synthetic_now(s, thread) };
	uint64_t to_checkpoint_ns = NS_PER_S - step.start_ns % NS_PER_S;
	uint64_t kind = below(history, 100);

	if (kind < 45) {
		/* Some runs stop just short of a checkpoint, so that short waits cross it. */
		step.on_cpu_ns = kind < 8 && to_checkpoint_ns > 300 * US
					 ? to_checkpoint_ns - below(history, 300 * US)
					 : 1 + below(history, 30 * MS);
		synthetic_run(s, thread, step.on_cpu_ns, stack);
	} else if (kind < 80) {
		step.blocked_ns = below(history, 2) * below(history, 600 * US);
		step.runnable_ns = 1 + below(history, 300 * US);
		synthetic_short_wait(s, thread, step.blocked_ns, step.runnable_ns, stack);
	} else {
		uint64_t ns = MS + below(history, kind < 96 ? 50 * MS : 2500 * MS);

		step.blocked_ns = below(history, 4) ? ns - below(history, ns) : 0;
		step.runnable_ns = ns - step.blocked_ns;
		synthetic_wait(s, thread, step.blocked_ns, step.runnable_ns, stack);
	}
	if (!below(history, 50))
		synthetic_lose(s, thread, below(history, STATE_COUNT), below(history, 9 * MS));
	return step;
}

static struct history history_of(uint64_t seed)
{
	struct history history = { .s = synthetic_create(), .seed = seed };
	struct synthetic *s = history.s;

	history.end_ns = 3100 * MS + below(&history, 3000 * MS);
	for (uint32_t tid = 1; tid <= THREADS; tid++) {
		int64_t birth_ns = tid % 2 ? 0 : (int64_t)below(&history, 2000 * MS);
		uint64_t head_start_ns = tid == 1 ? 1 + below(&history, 2000 * MS) : 0;
		uint64_t last_ns = below(&history, 3) ? history.end_ns : 2500 * MS;
		thread_id thread =
			synthetic_thread(s, 1, tid, "t", birth_ns - (int64_t)head_start_ns);

		if (head_start_ns) {
			struct step step = { .start_ns = SYNTHETIC_START_NS - head_start_ns,
					     .blocked_ns =
						     head_start_ns + below(&history, 1500 * MS),
					     .runnable_ns = MS };

			synthetic_wait(s, thread, step.blocked_ns, step.runnable_ns, "main;old");
			vec_push(&history.steps[0], step);
		}
		while (synthetic_now(s, thread) < (int64_t)last_ns)
			vec_push(&history.steps[tid - 1], random_step(&history, thread));
		synthetic_exit(s, thread);
	}
	return history;
}

static void history_deinit(struct history *history)
{
	for (size_t i = 0; i < THREADS; i++)
		vec_deinit(&history->steps[i]);
	globfree(&history->files);
	synthetic_destroy(history->s);
}

#define HISTORY CLEANUP(history_deinit) struct history

static bool loses_none(const struct record_wait *wait)
{
	(void)wait;
	return false;
}

static bool loses_some(const struct record_wait *wait)
{
	return hash_mix(wait->start_ns, wait->thread) % 3 == 0;
}

static const char *finish(struct history *history, bool lossy)
{
	return finish_losing(history->s, history->end_ns, lossy ? loses_some : loses_none);
}

static void finish_rotating(struct history *history, bool lossy)
{
	AUTO_FREE char *pattern = xasprintf("%s.*", synthetic_path(history->s));

	synthetic_sink_options(history->s)->rotate_ns = NS_PER_S;
	finish(history, lossy);
	assert_int_equal(glob(pattern, 0, NULL, &history->files), 0);
	assert_true(history->files.gl_pathc >= 4);
}

static void add_true_totals(const struct history *history, uint32_t tid, struct interval range,
			    struct totals *totals)
{
	vec_for_each(step, &history->steps[tid - 1]) {
		uint64_t start_ns = step->start_ns;

		totals->ns[STATE_ON_CPU] += interval_overlap(range, start_ns, step->on_cpu_ns);
		totals->ns[STATE_BLOCKED] += interval_overlap(range, start_ns, step->blocked_ns);
		totals->ns[STATE_RUNNABLE] +=
			interval_overlap(range, start_ns + step->blocked_ns, step->runnable_ns);
	}
}

static struct totals totals_of(const struct timeline *timeline, uint32_t tid)
{
	vec_for_each(thread, &timeline->recording.threads) {
		if (thread->tid == tid)
			return thread->totals;
	}
	return (struct totals){ 0 };
}

static void assert_true_totals(const struct history *history, const struct timeline *timeline,
			       const struct interval *ranges, size_t count)
{
	for (uint32_t tid = 1; tid <= THREADS; tid++) {
		struct totals truth = { 0 }, found = totals_of(timeline, tid);

		for (size_t i = 0; i < count; i++)
			add_true_totals(history, tid, ranges[i], &truth);
		assert_memory_equal(&found, &truth, sizeof(truth));
	}
}

static struct interval offsets(uint64_t from_ns, uint64_t to_ns)
{
	return (struct interval){ SYNTHETIC_START_NS + from_ns, SYNTHETIC_START_NS + to_ns };
}

/* Each part of each wait lies wholly in time that the thread truly spent so. */
static size_t count_true_waits(const struct history *history, const struct timeline *timeline)
{
	CLEANUP(event_merge_deinit) struct event_merge merge = { .timeline = timeline };
	struct timeline_event event;
	uint64_t now_ns = 0;
	size_t count = 0;

	while (event_merge_next(&merge, &event)) {
		assert_true(event.time_ns >= now_ns);
		now_ns = event.time_ns;
		if (event.kind == TIMELINE_EVENT_SAMPLE)
			continue;

		bool blocked = event.kind == TIMELINE_EVENT_BLOCKED;
		uint64_t ns = blocked ? event.wait->blocked_ns : event.wait->runnable_ns;
		struct totals truth = { 0 };

		add_true_totals(history, timeline->recording.threads.items[event.thread].tid,
				(struct interval){ now_ns, now_ns + ns }, &truth);
		assert_int_equal(truth.ns[blocked ? STATE_BLOCKED : STATE_RUNNABLE], ns);
		count++;
	}
	return count;
}

TEST(totals_are_exact_and_no_wait_is_invented)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		HISTORY history = history_of(seed);
		TIMELINE timeline = scan_file(finish(&history, seed % 2), (struct filter){ 0 });
		struct interval window = offsets(0, history.end_ns);

		assert_true_totals(&history, &timeline, &window, 1);
		assert_int_not_equal(count_true_waits(&history, &timeline), 0);
	}
}

TEST(ranges_add_up_to_the_whole)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		HISTORY history = history_of(seed);
		const char *path = finish(&history, seed % 2);
		uint64_t first_ns = 1 + below(&history, 2000 * MS);
		uint64_t cuts[] = { 0, first_ns, first_ns + 1 + below(&history, 900 * MS),
				    history.end_ns };
		struct totals sums[THREADS] = { 0 };

		for (size_t i = 1; i < ARRAY_SIZE(cuts); i++) {
			TIMELINE part = scan_file(path, between(cuts[i - 1], cuts[i]));

			assert_int_equal(part.recording.recorded_ns, cuts[i] - cuts[i - 1]);
			count_true_waits(&history, &part);
			for (uint32_t tid = 1; tid <= THREADS; tid++)
				for (int kind = 0; kind < STATE_COUNT; kind++)
					sums[tid - 1].ns[kind] += totals_of(&part, tid).ns[kind];
		}
		for (uint32_t tid = 1; tid <= THREADS; tid++) {
			struct totals truth = { 0 };

			add_true_totals(&history, tid, offsets(0, history.end_ns), &truth);
			assert_memory_equal(&sums[tid - 1], &truth, sizeof(truth));
		}
	}
}

static uint64_t hash_name(uint64_t hash, const struct timeline *timeline, stack_id stack)
{
	const char *name = innermost_name(timeline, stack);

	return hash_bytes(hash, name, strlen(name));
}

static uint64_t fingerprint(const struct timeline *timeline)
{
	uint64_t sum = timeline->recording.recorded_ns;

	for (size_t i = 0; i < timeline->recording.threads.count; i++)
		sum += hash_bytes(timeline->recording.threads.items[i].switches,
				  &timeline->recording.histograms.items[i],
				  sizeof(struct histogram));
	vec_for_each(lane, &timeline->lanes) {
		vec_for_each(wait, &lane->waits) {
			const uint64_t facts[] = { wait->thread,       wait->start_ns,
						   wait->blocked_ns,   wait->runnable_ns,
						   wait->began_before, wait->unfinished };

			sum += hash_name(hash_bytes(0, facts, sizeof(facts)), timeline,
					 wait->waiter->cause.stack);
		}
		vec_for_each(sample, &lane->samples) {
			const uint64_t facts[] = { sample->thread, sample->time_ns,
						   sample->weight_ns, sample->state };

			sum += hash_name(hash_bytes(0, facts, sizeof(facts)), timeline,
					 sample->stack);
		}
	}
	return sum;
}

TEST(a_series_in_any_order_and_with_repeats_equals_one_file)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		HISTORY whole = history_of(seed);
		HISTORY series = history_of(seed);
		const char *path = finish(&whole, seed % 2);
		struct input input = { .filter = between(seed % 3 * 700 * MS, 9000 * MS) };

		finish_rotating(&series, seed % 2);
		for (size_t i = series.files.gl_pathc; i > 0; i--) {
			vec_push(&input.paths, series.files.gl_pathv[i - 1]);
			vec_push(&input.paths,
				 series.files.gl_pathv[below(&series, series.files.gl_pathc)]);
		}

		TIMELINE one = scan_file(path, input.filter);
		TIMELINE merged = scan_input(&input);

		assert_int_equal(fingerprint(&merged), fingerprint(&one));
		vec_deinit(&input.paths);
	}
}

TEST(a_file_that_overlaps_another_adds_only_the_rest)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		HISTORY whole = history_of(seed);
		HISTORY head = history_of(seed);
		HISTORY tail = history_of(seed);

		synthetic_info(tail.s)->recording_id = synthetic_info(head.s)->recording_id;
		synthetic_sink_options(tail.s)->flight_ns = tail.end_ns - 1500 * MS;
		head.end_ns = 3000 * MS;

		const char *paths[] = { finish(&tail, false), finish(&head, false) };
		TIMELINE late = scan_file(paths[0], (struct filter){ 0 });
		TIMELINE one = scan_file(finish(&whole, false), (struct filter){ 0 });
		TIMELINE merged = scan_input(&(struct input){ .paths = { paths, 2, 2 } });

		assert_in_range(late.recording.start_ns - SYNTHETIC_START_NS, 1, 2000 * MS);
		assert_int_equal(fingerprint(&merged), fingerprint(&one));
	}
}

TEST(a_gap_between_files_is_left_out)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		HISTORY history = history_of(seed);

		finish_rotating(&history, seed % 2);

		const char *paths[] = { history.files.gl_pathv[2], history.files.gl_pathv[0] };
		const struct interval windows[] = { offsets(0, 1000 * MS),
						    offsets(2000 * MS, 3000 * MS) };
		TIMELINE timeline = scan_input(&(struct input){ .paths = { paths, 2, 2 } });

		assert_int_equal(timeline.recording.recorded_ns, 2000 * MS);
		assert_true_totals(&history, &timeline, windows, ARRAY_SIZE(windows));
		count_true_waits(&history, &timeline);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(totals_are_exact_and_no_wait_is_invented),
		cmocka_unit_test(ranges_add_up_to_the_whole),
		cmocka_unit_test(a_series_in_any_order_and_with_repeats_equals_one_file),
		cmocka_unit_test(a_file_that_overlaps_another_adds_only_the_rest),
		cmocka_unit_test(a_gap_between_files_is_left_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

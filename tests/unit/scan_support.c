#include "scan_support.h"

static void assert_ok(struct error *error)
{
	if (error)
		fail_msg("%s", error->message);
}

static void check_lane(const struct timeline *timeline, thread_index index)
{
	const struct thread *thread = &timeline->recording.threads.items[index];
	const struct lane *lane = &timeline->lanes.items[index];
	const struct recording *recording = &timeline->recording;
	bool has_gaps = recording->recorded_ns != recording->end_ns - recording->start_ns;
	struct totals waited = { 0 }, stretched = { 0 }, sampled = { 0 };
	uint64_t now_ns = thread->first_ns, other_names_ns = totals_sum(&thread->other_names);
	struct stretch_cursor cursor = { 0 };
	const struct stretch *stretch = lane_next_stretch(lane, &cursor);

	for (size_t w = 0; w < lane->waits.count || stretch;) {
		bool is_wait = !stretch || (w < lane->waits.count &&
					    lane->waits.items[w].start_ns < stretch->start_ns);
		uint64_t start_ns = is_wait ? lane->waits.items[w].start_ns : stretch->start_ns;
		struct totals spent = { 0 };

		if (is_wait) {
			spent.ns[STATE_BLOCKED] = lane->waits.items[w].blocked_ns;
			spent.ns[STATE_RUNNABLE] = lane->waits.items[w++].runnable_ns;
		} else {
			struct stretch found;

			spent = stretch->totals;
			assert_true(lane_stretch_at(lane, start_ns, &found));
			assert_int_equal(found.start_ns, start_ns);
			assert_true(
				lane_stretch_at(lane, start_ns + totals_sum(&spent) - 1, &found));
			assert_memory_equal(&found.totals, &spent, sizeof(spent));
			stretch = lane_next_stretch(lane, &cursor);
		}
		assert_true(start_ns >= now_ns);
		/* Time under other names is all that may be missing. */
		if (!has_gaps)
			other_names_ns -= start_ns - now_ns;
		assert_int_not_equal(totals_sum(&spent), 0);
		now_ns = start_ns + totals_sum(&spent);
		assert_in_range(start_ns, recording->start_ns, recording->end_ns);
		assert_in_range(now_ns, recording->start_ns, recording->end_ns);
		for (int state = 0; state < STATE_COUNT; state++)
			(is_wait ? &waited : &stretched)->ns[state] += spent.ns[state];
	}
	assert_int_equal(now_ns + other_names_ns, thread->last_ns);
	vec_for_each(sample, &lane->samples) {
		assert_int_not_equal(sample->stack, 0);
		assert_in_range(sample->time_ns, recording->start_ns, recording->end_ns);
		sampled.ns[sample->state] += sample->weight_ns;
	}
	for (int state = 0; state < STATE_COUNT; state++) {
		assert_int_equal(sampled.ns[state], stretched.ns[state]);
		assert_int_equal(waited.ns[state] + stretched.ns[state], thread->totals.ns[state]);
	}
}

struct timeline scan_input(const struct input *input)
{
	struct timeline timeline = { 0 };

	assert_ok(timeline_load(&timeline, input, TIMELINE_SELECTED));
	for (thread_index i = 0; i < timeline.lanes.count && !input->filter.states; i++)
		if (timeline.recording.threads.items[i].selected)
			check_lane(&timeline, i);
	return timeline;
}

struct timeline scan_file(const char *path, struct filter filter)
{
	return scan_input(&(struct input){ .paths = { &path, 1, 1 }, .filter = filter });
}

struct filter between(uint64_t from_ns, uint64_t to_ns)
{
	return (struct filter){ .from = { TIME_OFFSET, from_ns }, .to = { TIME_OFFSET, to_ns } };
}

const char *innermost_name(const struct timeline *timeline, stack_id stack)
{
	const struct catalog *catalog = timeline->recording.catalog;

	return catalog_string(catalog,
			      catalog_frame(catalog, catalog_stack(catalog, stack).frame)->name);
}

uint64_t sampled_ns(const struct timeline *timeline, thread_index thread, enum state state,
		    const char *name)
{
	uint64_t sum = 0;

	vec_for_each(sample, &timeline->lanes.items[thread].samples) {
		if (sample->state == state &&
		    !strcmp(innermost_name(timeline, sample->stack), name))
			sum += sample->weight_ns;
	}
	return sum;
}

void assert_totals(const struct totals *totals, uint64_t on_cpu_ns, uint64_t runnable_ns,
		   uint64_t blocked_ns)
{
	assert_int_equal(totals->ns[STATE_ON_CPU], on_cpu_ns);
	assert_int_equal(totals->ns[STATE_RUNNABLE], runnable_ns);
	assert_int_equal(totals->ns[STATE_BLOCKED], blocked_ns);
}

struct leaky_sink {
	struct sink *sink;
	bool (*loses)(const struct record_wait *wait);
};

static void put_unless_lost(void *context, const struct record *record)
{
	const struct leaky_sink *leaky = context;

	if (record->type != RECORD_WAIT || !leaky->loses(&record->wait))
		assert_ok(sink_put(leaky->sink, record));
}

const char *finish_losing(struct synthetic *s, uint64_t end_ns,
			  bool (*loses)(const struct record_wait *wait))
{
	struct leaky_sink leaky = { .loses = loses };

	assert_ok(sink_create(synthetic_sink_options(s), synthetic_catalog(s), &leaky.sink));
	synthetic_play(s, end_ns, put_unless_lost, &leaky);
	sink_destroy(leaky.sink);
	return synthetic_sink_options(s)->path;
}

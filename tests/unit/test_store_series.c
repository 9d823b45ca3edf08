/* Numbered files: rotation, its limits, and snapshots. */
#include <sys/resource.h>
#include <unistd.h>

#include "sink_support.h"

static const struct sink_options series = { "d/out", .rotate_ns = 9 * NS_PER_S };

static void a_series_needs_no_descriptor_beyond_those_at_the_start(void **state)
{
	struct sink *sink = open_sink((struct sink_options){ "out", .rotate_ns = NS_PER_S });
	struct rlimit usual;

	(void)state;
	getrlimit(RLIMIT_NOFILE, &usual);

	int lowest_free = dup(0);

	close(lowest_free);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ lowest_free, usual.rlim_max });

	struct error *error = finish(sink, 0);

	setrlimit(RLIMIT_NOFILE, &usual);
	assert_null(error);
	assert_recording("out.000003");
}

static void a_second_series_under_one_name_is_refused(void **state)
{
	struct sink *third;
	size_t next;

	(void)state;
	mkdir("d", 0700);

	struct sink *racing = open_sink(series), *first = record_a_second(series, &next);

	assert_error(sink_create(&series, script_catalog(), &third), "another recorder");
	assert_error(finish(racing, 0), "another recorder");
	assert_null(finish(first, next));
	assert_covers("d/out.000001", 0, 3);
}

static void limits_count_the_files_of_earlier_runs(void **state)
{
	struct sink_options options = { "out", .rotate_ns = NS_PER_S, .keep = 4 };
	size_t next;

	(void)state;
	record_to("out.20240501");
	record_to("out.1");
	for (int run = 0; run < 3; run++)
		assert_null(finish(open_sink(options), 0));
	assert_int_equal(count_files(), 2 + 4);
	assert_covers("out.000006", 2, 3);

	options.keep = 0;
	options.max_bytes = status_of("out.000008").st_size + status_of("out.000009").st_size;
	assert_null(finish(open_sink(options), 0));
	assert_int_equal(count_files(), 2 + 2);
	assert_covers("out.000011", 1, 2);

	/* Runs that are killed before they finish a file. */
	options = (struct sink_options){ "out", .rotate_ns = 9 * NS_PER_S, .keep = 3 };
	for (int run = 0; run < 6; run++)
		sink_destroy(record_a_second(options, &next));
	assert_int_equal(count_files(), 2 + 3 + 1);
	assert_recording("out.20240501");
	assert_recording("out.1");
}

static void a_snapshot_repeats_little_of_the_last(void **state)
{
	size_t next;
	struct sink *sink = record_a_second(
		(struct sink_options){ "out", .flight_ns = 9 * NS_PER_S, .overlap_ns = NS_PER_S },
		&next);

	(void)state;
	assert_null(put_run(sink, &next));
	assert_null(sink_snapshot(sink, "first"));
	assert_null(put_run(sink, &next));
	assert_null(sink_snapshot(sink, "second"));
	assert_null(sink_snapshot(sink, NULL));
	assert_null(finish(sink, next));
	assert_covers("out.000001", 0, 2);
	assert_covers("out.000002", 1, 3);
	assert_covers("out.000003", 0, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(a_series_needs_no_descriptor_beyond_those_at_the_start),
		IN_FOLDER(a_second_series_under_one_name_is_refused),
		IN_FOLDER(limits_count_the_files_of_earlier_runs),
		IN_FOLDER(a_snapshot_repeats_little_of_the_last),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

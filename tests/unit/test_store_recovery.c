/* What the sink saves when a write fails, or its file or folder is changed under it. */
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "sink_support.h"

static const struct sink_options plain = { .path = "d/out" };
static const struct sink_options flight = { "d/out", .flight_ns = 9 * NS_PER_S };
static const struct sink_options series = { "d/out", .rotate_ns = 9 * NS_PER_S };

static void the_folder_may_be_renamed_meanwhile(void **state)
{
	(void)state;
	mkdir("before", 0700);

	struct sink *sink = open_sink((struct sink_options){ "before/out", .rotate_ns = NS_PER_S });

	assert_int_equal(rename("before", "after"), 0);
	assert_null(finish(sink, 0));
	assert_recording("after/out.000003");
}

static struct error *finish_within(struct sink_options options, off_t limit_bytes)
{
	struct rlimit usual;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ limit_bytes, usual.rlim_max });

	struct error *error = finish(open_sink(options), 0);

	setrlimit(RLIMIT_FSIZE, &usual);
	return error;
}

static void assert_cut_short(const char *path)
{
	struct reading reading = read_recording(path, script_catalog());

	assert_non_null(reading.damage);
	assert_int_equal(reading.records.items[reading.records.count - 1].checkpoint.time_ns,
			 SYNTHETIC_START_NS + 2 * NS_PER_S);
	reading_deinit(&reading);
}

static void a_failed_write_loses_only_the_last_second(void **state)
{
	(void)state;
	record_to("out");

	off_t almost_bytes = status_of("out").st_size - 200;

	assert_error(finish_within((struct sink_options){ .path = "out" }, 100), "too large");
	assert_recording("out");
	assert_int_equal(count_files(), 1);
	assert_error(finish_within((struct sink_options){ .path = "out" }, almost_bytes),
		     "too large");
	assert_cut_short("out");

	struct error *error = finish_within(
		(struct sink_options){ "flight", .flight_ns = 9 * NS_PER_S }, almost_bytes);

	assert_int_not_equal(access("flight", F_OK), 0);
	assert_int_equal(access(strrchr(error->message, ' ') + 1, R_OK), 0);
	assert_error(error, "What could be written is in .flight.");
}

static void empty_folder(void)
{
	glob_t found = { 0 };

	glob("d/{.*.part,*}", GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		unlink(found.gl_pathv[i]);
	globfree(&found);
}

static void a_removed_file_or_folder_loses_nothing(void **state)
{
	const struct sink_options modes[] = { plain, flight, series };
	size_t next;

	(void)state;
	for (size_t i = 0; i < 3 * ARRAY_SIZE(modes); i++) {
		const char *path = modes[i / 3].rotate_ns ? "d/out.000001" : "d/out";

		mkdir("d", 0700);

		struct sink *sink = record_a_second(modes[i / 3], &next);

		empty_folder();
		if (i % 3 > 0)
			assert_int_equal(rmdir("d"), 0);
		if (i % 3 > 1)
			mkdir("d", 0700);
		put_rest(sink, next);
		assert_string_equal(sink_path(sink), path);
		assert_covers(path, 0, 3);
		sink_destroy(sink);
		assert_int_equal(unlink(path), 0);
		assert_int_equal(rmdir("d"), 0);
	}
}

static void a_renamed_file_is_reported_by_its_new_name(void **state)
{
	size_t next;
	struct sink *sink = record_a_second((struct sink_options){ .path = "out" }, &next);

	(void)state;
	assert_int_equal(rename("out", "saved"), 0);
	put_rest(sink, next);
	assert_string_equal(strrchr(sink_path(sink), '/'), "/saved");
	assert_covers(sink_path(sink), 0, 3);
	assert_int_equal(count_files(), 1);
	sink_destroy(sink);
}

static void a_truncated_file_is_an_error(void **state)
{
	size_t next;
	struct sink *sink = record_a_second((struct sink_options){ .path = "out" }, &next);

	(void)state;
	assert_int_equal(truncate("out", 0), 0);
	assert_error(finish(sink, next), "truncated");
}

static void a_series_goes_on_after_a_failed_write_and_says_what_it_missed(void **state)
{
	struct rlimit usual;
	size_t next, notes = 0;

	(void)state;
	mkdir("d", 0700);

	struct sink *sink = record_a_second(series, &next);

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ sink_bytes_written(sink) + 100, usual.rlim_max });

	struct error *error = put_run(sink, &next);

	setrlimit(RLIMIT_FSIZE, &usual);
	assert_null(error);
	put_rest(sink, next);
	assert_int_equal(sink_missed_ns(sink), NS_PER_S);
	sink_destroy(sink);
	assert_covers("d/out.000001", 0, 1);
	assert_covers("d/out.000002", 2, 3);

	struct reading reading = read_recording("d/out.000002", script_catalog());

	vec_for_each(record, &reading.records)
		notes += record->type == RECORD_NOTE &&
			 strstr(catalog_string(script_catalog(), record->note.text),
				"1.00 s before this file was not recorded: cannot write d/out");
	assert_int_equal(notes, 1);
	reading_deinit(&reading);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(the_folder_may_be_renamed_meanwhile),
		IN_FOLDER(a_failed_write_loses_only_the_last_second),
		IN_FOLDER(a_removed_file_or_folder_loses_nothing),
		IN_FOLDER(a_renamed_file_is_reported_by_its_new_name),
		IN_FOLDER(a_truncated_file_is_an_error),
		IN_FOLDER(a_series_goes_on_after_a_failed_write_and_says_what_it_missed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

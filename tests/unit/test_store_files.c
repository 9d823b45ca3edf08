/* Where the sink writes, and what it leaves alone. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store_support.h"

enum {
	INVOKER = 4321,
	STRANGER = 4322
};

/* Each test runs in an empty folder of its own, with three seconds of records at hand. */
static struct synthetic *s;
static record_vec records;

static int enter_folder(void **state)
{
	(void)state;
	s = synthetic_create();
	script_busy_threads(s, 1, 6, 4 * NS_PER_S);
	synthetic_play(s, 3 * NS_PER_S, collect_record, &records);
	unsetenv("SUDO_UID");

	AUTO_FREE char *folder = xstrdup(synthetic_path(s));

	*strrchr(folder, '/') = '\0';
	return chdir(folder);
}

static int leave_folder(void **state)
{
	(void)state;
	synthetic_destroy(s);
	vec_deinit(&records);
	return chdir("/");
}

static void need_root(void)
{
	if (geteuid()) {
		print_message("giving files to other users needs root\n");
		skip();
	}
}

static struct sink *open_sink(struct sink_options options)
{
	struct sink *sink;

	assert_null(sink_create(&options, synthetic_catalog(s), &sink));
	return sink;
}

/* From the record at *next, up to and with the next checkpoint or the END. */
static struct error *put_run(struct sink *sink, size_t *next)
{
	const struct record *record;

	do {
		record = &records.items[(*next)++];
		TRY(sink_put(sink, record));
	} while (record->type != RECORD_CHECKPOINT && record->type != RECORD_END);
	return NULL;
}

static struct error *finish(struct sink *sink, size_t next)
{
	struct error *error = NULL;

	while (!error && next < records.count)
		error = put_run(sink, &next);
	sink_destroy(sink);
	return error;
}

static void record_to(const char *path)
{
	assert_null(finish(open_sink((struct sink_options){ .path = path }), 0));
}

static void assert_error(struct error *error, const char *words)
{
	if (!error || !strstr(error->message, words))
		fail_msg("wanted '%s', got '%s'", words, error ? error->message : "no error");
	error_destroy(error);
}

static void assert_refused(const char *path, const char *words)
{
	struct sink *sink;

	assert_error(
		sink_create(&(struct sink_options){ .path = path }, synthetic_catalog(s), &sink),
		words);
}

static void assert_recording(const char *path)
{
	struct reading reading = read_recording(path, synthetic_catalog(s));

	assert_null(reading.error);
	assert_null(reading.damage);
	reading_deinit(&reading);
}

static void put_text(const char *path, const char *text)
{
	save_bytes(path, text, strlen(text));
}

static void assert_text(const char *path, const char *text)
{
	byte_vec bytes = load_bytes(path);

	assert_int_equal(bytes.count, strlen(text));
	assert_memory_equal(bytes.items, text, bytes.count);
	vec_deinit(&bytes);
}

static int count_files(void)
{
	DIR *folder = opendir(".");
	int count = -2;

	while (folder && readdir(folder))
		count++;
	if (folder)
		closedir(folder);
	return count;
}

static struct stat status_of(const char *path)
{
	struct stat status;

	assert_int_equal(lstat(path, &status), 0);
	return status;
}

static void plant_link(const char *target, const char *path, uid_t owner)
{
	assert_int_equal(symlink(target, path), 0);
	assert_int_equal(lchown(path, owner, -1), 0);
}

static void the_earlier_file_moves_aside_only_at_the_first_checkpoint(void **state)
{
	mode_t mask = umask(0277);
	size_t next = 0;

	(void)state;
	put_text("out", "earlier");
	put_text("out.old", "earliest");

	struct sink *failed = open_sink((struct sink_options){ .path = "out" });

	assert_null(sink_put(failed, records.items));
	sink_destroy(failed);
	assert_text("out", "earlier");
	assert_text("out.old", "earliest");
	assert_int_equal(count_files(), 2);

	struct sink *sink = open_sink((struct sink_options){ .path = "out" });

	assert_null(put_run(sink, &next));
	assert_text("out.old", "earlier");
	assert_int_equal(sink_bytes_written(sink), status_of("out").st_size);
	assert_null(finish(sink, next));
	assert_recording("out");
	assert_int_equal(status_of("out").st_mode & 07777, 0600);
	assert_int_equal(count_files(), 2);
	umask(mask);
}

static void outputs_that_cannot_work_are_refused_at_once(void **state)
{
	struct sink *sink;

	(void)state;
	mkdir("folder", 0700);
	mkdir("file.old", 0700);
	put_text("file", "text");
	plant_link("loop", "loop", geteuid());
	assert_refused("", "empty");
	assert_refused("folder", "it is a directory");
	assert_refused("folder/", "it is a directory");
	assert_refused("missing/out", "no such file");
	assert_refused("file/out", "not a directory");
	assert_refused("loop/out", "levels of symbolic links");
	assert_refused("file", "file.old is a directory");
	assert_refused("/proc/out", "cannot write /proc/out");
	assert_error(sink_create(&(struct sink_options){ .path = "/dev/null", .rotate_ns = 1 },
				 synthetic_catalog(s), &sink),
		     "series of files");
	assert_error(sink_create(&(struct sink_options){ "out", .rotate_ns = 1, .flight_ns = 1 },
				 synthetic_catalog(s), &sink),
		     "exclude each other");
}

static void no_link_is_written_through(void **state)
{
	(void)state;
	put_text("victim", "precious");
	plant_link("victim", "link", geteuid());
	plant_link("not yet", "dangling", geteuid());
	assert_refused("link", "symbolic link");
	assert_refused("dangling", "symbolic link");

	assert_int_equal(link("victim", "out"), 0);
	plant_link("victim", "out.old", geteuid());
	record_to("out");

	struct sink *late = open_sink((struct sink_options){ .path = "late" });
	struct sink *series = open_sink((struct sink_options){ "series", .rotate_ns = NS_PER_S });
	size_t next = 0;

	plant_link("victim", "late", geteuid());
	assert_error(finish(late, 0), "no longer a file");
	while (access("series.000001", F_OK))
		assert_null(put_run(series, &next));
	plant_link("victim", "series.000002", geteuid());
	assert_null(finish(series, next));
	assert_recording("series.000004");
	assert_text("victim", "precious");
	assert_int_not_equal(access("not yet", F_OK), 0);
}

static void only_trusted_links_lead_to_the_folder(void **state)
{
	(void)state;
	need_root();
	setenv("SUDO_UID", "4321", 1);
	mkdir("folder", 0700);
	mkfifo("pipe", 0600);
	assert_int_equal(chown("pipe", STRANGER, -1), 0);
	plant_link("folder", "own", INVOKER);
	plant_link("folder", "planted", STRANGER);
	plant_link("own/../planted", "indirect", 0);
	plant_link("/dev/null", "device", STRANGER);
	assert_refused("planted/out", "planted is a symbolic link that another user (4322) made");
	assert_refused("indirect/out", "planted is a symbolic link");
	assert_refused("device", "another user");
	assert_refused("pipe", "another user");
	record_to("own/out");
	assert_recording("folder/out");
}

static void under_sudo_every_file_is_the_invoking_user_s(void **state)
{
	(void)state;
	need_root();
	setenv("SUDO_UID", "4321", 1);
	setenv("SUDO_GID", "77", 1);
	record_to("out");
	assert_null(finish(open_sink((struct sink_options){ "series", .rotate_ns = NS_PER_S }), 0));
	assert_int_equal(status_of("out").st_uid, INVOKER);
	assert_int_equal(status_of("out").st_gid, 77);
	assert_int_equal(status_of("series.000003").st_uid, INVOKER);
	setenv("SUDO_UID", "nonsense", 1);
	record_to("out");
	assert_int_equal(status_of("out").st_uid, 0);
}

static void pipes_and_devices_are_written_and_stay(void **state)
{
	uint8_t bytes[65536];

	(void)state;
	mkfifo("pipe", 0600);

	AUTO_CLOSE int reading_end = open("pipe", O_RDONLY | O_NONBLOCK);

	record_to("pipe");
	save_bytes("received", bytes, read(reading_end, bytes, sizeof(bytes)));
	assert_recording("received");
	assert_true(S_ISFIFO(status_of("pipe").st_mode));

	/* Through links, so that a fault here could not replace the machine's devices. */
	plant_link("/dev/null", "null", geteuid());
	plant_link("/dev/full", "full", geteuid());
	record_to("null");
	assert_error(finish(open_sink((struct sink_options){ .path = "full" }), 0),
		     "no space left");
	assert_true(S_ISLNK(status_of("null").st_mode) && S_ISLNK(status_of("full").st_mode));
	assert_int_equal(count_files(), 4);
}

static void a_second_recorder_leaves_the_first_one_s_file_alone(void **state)
{
	struct sink *first = open_sink((struct sink_options){ .path = "out" });
	struct sink *racing = open_sink((struct sink_options){ .path = "out" });
	struct sink *flight = open_sink((struct sink_options){ "out", .flight_ns = NS_PER_S });
	size_t next = 0;

	(void)state;
	assert_null(put_run(first, &next));
	assert_refused("out", "another recorder is writing it");
	assert_error(finish(racing, 0), "another recorder is writing it");
	assert_null(finish(flight, 0));
	assert_null(finish(first, next));
	assert_recording("out");
	assert_recording("out.000001");
	assert_int_equal(count_files(), 2);
}

static void the_folder_may_be_renamed_meanwhile(void **state)
{
	(void)state;
	mkdir("before", 0700);

	struct sink *sink = open_sink((struct sink_options){ "before/out", .rotate_ns = NS_PER_S });

	assert_int_equal(rename("before", "after"), 0);
	assert_null(finish(sink, 0));
	assert_recording("after/out.000003");
}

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
	struct reading reading = read_recording(path, synthetic_catalog(s));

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

static const struct sink_options plain = { .path = "d/out" };
static const struct sink_options flight = { "d/out", .flight_ns = 9 * NS_PER_S };
static const struct sink_options series = { "d/out", .rotate_ns = 9 * NS_PER_S };

/* The file holds just this part of the three seconds. */
static void assert_covers(const char *path, int from_s, int to_s)
{
	struct reading reading = read_recording(path, synthetic_catalog(s));

	assert_null(reading.error);
	assert_null(reading.damage);
	assert_int_equal(reading.records.items[0].info.start_ns,
			 SYNTHETIC_START_NS + from_s * NS_PER_S);
	assert_int_equal(reading.records.items[reading.records.count - 2].checkpoint.time_ns,
			 SYNTHETIC_START_NS + to_s * NS_PER_S);
	reading_deinit(&reading);
}

static struct sink *record_a_second(struct sink_options options, size_t *next)
{
	struct sink *sink = open_sink(options);

	*next = 0;
	assert_null(put_run(sink, next));
	assert_null(put_run(sink, next));
	return sink;
}

static void put_rest(struct sink *sink, size_t next)
{
	while (next < records.count)
		assert_null(put_run(sink, &next));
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

static void a_file_that_came_meanwhile_is_not_replaced(void **state)
{
	size_t next;

	(void)state;
	put_text("out", "earlier");

	struct sink *sink =
		record_a_second((struct sink_options){ "out", .flight_ns = NS_PER_S }, &next);

	record_to("out");
	assert_null(finish(sink, next));
	assert_text("out.old", "earlier");
	assert_covers("out", 0, 3);
	assert_covers("out.000001", 2, 3);

	sink = record_a_second((struct sink_options){ .path = "other" }, &next);
	put_text("other", "put in its place");
	assert_null(finish(sink, next));
	assert_text("other", "put in its place");
	assert_covers("other.000001", 0, 3);
}

static void a_second_series_under_one_name_is_refused(void **state)
{
	struct sink *third;
	size_t next;

	(void)state;
	mkdir("d", 0700);

	struct sink *racing = open_sink(series), *first = record_a_second(series, &next);

	assert_error(sink_create(&series, synthetic_catalog(s), &third), "another recorder");
	assert_error(finish(racing, 0), "another recorder");
	assert_null(finish(first, next));
	assert_covers("d/out.000001", 0, 3);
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

	struct reading reading = read_recording("d/out.000002", synthetic_catalog(s));

	vec_for_each(record, &reading.records)
		notes += record->type == RECORD_NOTE &&
			 strstr(catalog_string(synthetic_catalog(s), record->note.text),
				"1.00 s before this file was not recorded: cannot write d/out");
	assert_int_equal(notes, 1);
	reading_deinit(&reading);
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

static void a_copy_appears_whole_or_not_at_all(void **state)
{
	const struct sink_options copy = { "out", .all_or_nothing = true };
	size_t next;

	(void)state;
	put_text("out", "earlier");
	sink_destroy(record_a_second(copy, &next));
	assert_text("out", "earlier");
	assert_int_equal(count_files(), 1);

	struct sink *sink = record_a_second(copy, &next);

	put_rest(sink, next);
	assert_null(sink_commit(sink));
	sink_destroy(sink);
	assert_covers("out", 0, 3);
	assert_text("out.old", "earlier");
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(the_earlier_file_moves_aside_only_at_the_first_checkpoint),
		IN_FOLDER(outputs_that_cannot_work_are_refused_at_once),
		IN_FOLDER(no_link_is_written_through),
		IN_FOLDER(only_trusted_links_lead_to_the_folder),
		IN_FOLDER(under_sudo_every_file_is_the_invoking_user_s),
		IN_FOLDER(pipes_and_devices_are_written_and_stay),
		IN_FOLDER(a_second_recorder_leaves_the_first_one_s_file_alone),
		IN_FOLDER(the_folder_may_be_renamed_meanwhile),
		IN_FOLDER(a_series_needs_no_descriptor_beyond_those_at_the_start),
		IN_FOLDER(a_failed_write_loses_only_the_last_second),
		IN_FOLDER(a_removed_file_or_folder_loses_nothing),
		IN_FOLDER(a_renamed_file_is_reported_by_its_new_name),
		IN_FOLDER(a_truncated_file_is_an_error),
		IN_FOLDER(a_file_that_came_meanwhile_is_not_replaced),
		IN_FOLDER(a_second_series_under_one_name_is_refused),
		IN_FOLDER(a_series_goes_on_after_a_failed_write_and_says_what_it_missed),
		IN_FOLDER(limits_count_the_files_of_earlier_runs),
		IN_FOLDER(a_snapshot_repeats_little_of_the_last),
		IN_FOLDER(a_copy_appears_whole_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

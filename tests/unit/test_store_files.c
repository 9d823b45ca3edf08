/* Where the sink writes, and what it leaves alone. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include <dirent.h>
#include <fcntl.h>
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
		(struct sink_options){ "out", .rotate_ns = 9 * NS_PER_S }, almost_bytes);

	assert_cut_short(strrchr(error->message, ' ') + 1);
	assert_error(error, "What could be written is in .out.");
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
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Where the sink writes, and what it leaves alone. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sink_support.h"

enum {
	INVOKER = 4321,
	STRANGER = 4322
};

static void need_root(void)
{
	if (geteuid()) {
		print_message("giving files to other users needs root\n");
		skip();
	}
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

	assert_null(sink_put(failed, first_record()));
	sink_destroy(failed);
	assert_content("out", "earlier");
	assert_content("out.old", "earliest");
	assert_int_equal(count_files(), 2);

	struct sink *sink = open_sink((struct sink_options){ .path = "out" });

	assert_null(put_run(sink, &next));
	assert_content("out.old", "earlier");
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
				 script_catalog(), &sink),
		     "series of files");
	assert_error(sink_create(&(struct sink_options){ "out", .rotate_ns = 1, .flight_ns = 1 },
				 script_catalog(), &sink),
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
	assert_content("victim", "precious");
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

static void a_file_that_came_meanwhile_is_not_replaced(void **state)
{
	size_t next;

	(void)state;
	put_text("out", "earlier");

	struct sink *sink =
		record_a_second((struct sink_options){ "out", .flight_ns = NS_PER_S }, &next);

	record_to("out");
	assert_null(finish(sink, next));
	assert_content("out.old", "earlier");
	assert_covers("out", 0, 3);
	assert_covers("out.000001", 2, 3);

	sink = record_a_second((struct sink_options){ .path = "other" }, &next);
	put_text("other", "put in its place");
	assert_null(finish(sink, next));
	assert_content("other", "put in its place");
	assert_covers("other.000001", 0, 3);
}

static void a_copy_appears_whole_or_not_at_all(void **state)
{
	const struct sink_options copy = { "out", .all_or_nothing = true };
	size_t next;

	(void)state;
	put_text("out", "earlier");
	sink_destroy(record_a_second(copy, &next));
	assert_content("out", "earlier");
	assert_int_equal(count_files(), 1);

	struct sink *sink = record_a_second(copy, &next);

	put_rest(sink, next);
	assert_null(sink_commit(sink));
	sink_destroy(sink);
	assert_covers("out", 0, 3);
	assert_content("out.old", "earlier");
}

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
		IN_FOLDER(a_file_that_came_meanwhile_is_not_replaced),
		IN_FOLDER(a_copy_appears_whole_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

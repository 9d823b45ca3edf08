#include "sink_support.h"

#include <dirent.h>
#include <unistd.h>

static struct synthetic *script;
static record_vec records;

struct catalog *script_catalog(void)
{
	return synthetic_catalog(script);
}

const struct record *first_record(void)
{
	return records.items;
}

int enter_folder(void **state)
{
	(void)state;
	script = synthetic_create();
	script_busy_threads(script, 1, 6, 4 * NS_PER_S);
	synthetic_play(script, 3 * NS_PER_S, collect_record, &records);
	unsetenv("SUDO_UID");

	AUTO_FREE char *folder = xstrdup(synthetic_path(script));

	*strrchr(folder, '/') = '\0';
	return chdir(folder);
}

int leave_folder(void **state)
{
	(void)state;
	synthetic_destroy(script);
	vec_deinit(&records);
	return chdir("/");
}

struct sink *open_sink(struct sink_options options)
{
	struct sink *sink;

	assert_null(sink_create(&options, script_catalog(), &sink));
	return sink;
}

struct error *put_run(struct sink *sink, size_t *next)
{
	const struct record *record;

	do {
		record = &records.items[(*next)++];
		TRY(sink_put(sink, record));
	} while (record->type != RECORD_CHECKPOINT && record->type != RECORD_END);
	return NULL;
}

void put_rest(struct sink *sink, size_t next)
{
	while (next < records.count)
		assert_null(put_run(sink, &next));
}

struct error *finish(struct sink *sink, size_t next)
{
	struct error *error = NULL;

	while (!error && next < records.count)
		error = put_run(sink, &next);
	sink_destroy(sink);
	return error;
}

void record_to(const char *path)
{
	assert_null(finish(open_sink((struct sink_options){ .path = path }), 0));
}

struct sink *record_a_second(struct sink_options options, size_t *next)
{
	struct sink *sink = open_sink(options);

	*next = 0;
	assert_null(put_run(sink, next));
	assert_null(put_run(sink, next));
	return sink;
}

void assert_error(struct error *error, const char *words)
{
	if (!error || !strstr(error->message, words))
		fail_msg("wanted '%s', got '%s'", words, error ? error->message : "no error");
	error_destroy(error);
}

void assert_refused(const char *path, const char *words)
{
	struct sink *sink;

	assert_error(sink_create(&(struct sink_options){ .path = path }, script_catalog(), &sink),
		     words);
}

void assert_recording(const char *path)
{
	struct reading reading = read_recording(path, script_catalog());

	assert_null(reading.error);
	assert_null(reading.damage);
	reading_deinit(&reading);
}

void assert_covers(const char *path, int from_s, int to_s)
{
	struct reading reading = read_recording(path, script_catalog());

	assert_null(reading.error);
	assert_null(reading.damage);
	assert_int_equal(reading.records.items[0].info.start_ns,
			 SYNTHETIC_START_NS + from_s * NS_PER_S);
	assert_int_equal(reading.records.items[reading.records.count - 2].checkpoint.time_ns,
			 SYNTHETIC_START_NS + to_s * NS_PER_S);
	reading_deinit(&reading);
}

void put_text(const char *path, const char *text)
{
	save_bytes(path, text, strlen(text));
}

void assert_content(const char *path, const char *text)
{
	byte_vec bytes = load_bytes(path);

	assert_int_equal(bytes.count, strlen(text));
	assert_memory_equal(bytes.items, text, bytes.count);
	vec_deinit(&bytes);
}

int count_files(void)
{
	DIR *folder = opendir(".");
	int count = -2;

	while (folder && readdir(folder))
		count++;
	if (folder)
		closedir(folder);
	return count;
}

struct stat status_of(const char *path)
{
	struct stat status;

	assert_int_equal(lstat(path, &status), 0);
	return status;
}

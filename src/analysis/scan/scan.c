#include "analysis/scan/scan.h"

#include <errno.h>

#include "analysis/scan/scanner.h"
#include "base/map.h"
#include "store/reader.h"

struct file {
	const char *path;
	struct record_info info;
	uint64_t size;
	uint64_t series_unix_ns; /* the earliest start in its series */
};

/* The passes over the files. */
struct reading {
	const struct input *input;
	VEC(struct file) files;
	VEC(char *) left_out; /* a warning for each file */
	uint64_t file_bytes;
	uint64_t bytes_read, bytes_in_all;
	bool in_first_pass;
};

static void reading_deinit(struct reading *reading)
{
	if (reading->input->progress && reading->bytes_in_all)
		reading->input->progress(reading->bytes_in_all, reading->bytes_in_all);
	vec_deinit(&reading->files);
	vec_for_each(warning, &reading->left_out)
		free(*warning);
	vec_deinit(&reading->left_out);
}

static void reader_cleanup(struct reader **reader)
{
	if (*reader)
		reader_close(*reader);
}

static struct error *peek(struct file *file, struct catalog *catalog)
{
	CLEANUP(reader_cleanup) struct reader *reader = NULL;
	const struct record *record;

	TRY(reader_open(file->path, catalog, &reader));
	TRY(reader_next(reader, &record));
	if (!record || record->type != RECORD_INFO)
		return error_new("cannot read %s: it holds no recording", file->path);
	file->info = record->info;
	file->size = reader_position(reader).file_size;
	return NULL;
}

static int compare_in_series(const void *left, const void *right)
{
	const struct file *a = left, *b = right;

	return COMPARE(a->info.recording_id, b->info.recording_id)
		       ?: COMPARE(a->info.start_ns, b->info.start_ns)
		       ?: COMPARE(b->size, a->size);
}

static int compare_series(const void *left, const void *right)
{
	const struct file *a = left, *b = right;

	return COMPARE(a->series_unix_ns, b->series_unix_ns) ?: compare_in_series(a, b);
}

/* Series by series, the earliest first, so that the order of the arguments does not matter. */
static struct error *list_files(struct reading *reading, struct recording *recording)
{
	vec_for_each(path, &reading->input->paths) {
		struct file file = { .path = *path };
		struct error *error = peek(&file, recording->catalog);
		bool none_is_left =
			!reading->files.count &&
			path == reading->input->paths.items + reading->input->paths.count - 1;

		/* A crash leaves such a file in a series, which must not hide the others. */
		if (error && error->errnum == ENODATA && !none_is_left) {
			vec_push(&reading->left_out,
				 xasprintf("%s; it is left out", error->message));
			error_destroy(error);
			continue;
		}
		TRY(error);
		vec_push(&reading->files, file);
		reading->file_bytes += file.size;
		recording->many_hosts |= file.info.host != reading->files.items[0].info.host;
	}
	if (!reading->files.count)
		return error_usage("no recording to read");
	vec_sort(&reading->files, compare_in_series);
	vec_for_each(file, &reading->files) {
		bool goes_on = file > reading->files.items &&
			       file[-1].info.recording_id == file->info.recording_id;

		file->series_unix_ns = goes_on ? file[-1].series_unix_ns : file->info.start_unix_ns;
	}
	vec_sort(&reading->files, compare_series);
	return NULL;
}

static bool bears_on_first_pass(const struct record *record)
{
	return record->type == RECORD_INFO || record->type == RECORD_CHECKPOINT;
}

static struct error *read_file(struct reading *reading, const struct file *file,
			       struct scanner *scanner, struct recording *recording)
{
	CLEANUP(reader_cleanup) struct reader *reader = NULL;
	void (*progress)(uint64_t, uint64_t) = reading->input->progress;

	TRY(reader_open(file->path, recording->catalog, &reader));
	for (;;) {
		const struct record *record;

		TRY(reader_next(reader, &record));
		if (!record)
			break;
		if (!reading->in_first_pass || bears_on_first_pass(record))
			scanner_put(scanner, record);
		if (progress && record->type == RECORD_CHECKPOINT)
			progress(reading->bytes_read +
					 MIN(reader_position(reader).block_offset, file->size),
				 reading->bytes_in_all);
	}
	reading->bytes_read += file->size;
	if (reader_damage(reader)) {
		AUTO_FREE char *note =
			xasprintf("%s is incomplete: %s", file->path, reader_damage(reader));

		recording->complete = false;
		recording_add_warning(recording, note);
	}
	return NULL;
}

static void scanner_cleanup(struct scanner **scanner)
{
	scanner_destroy(*scanner);
}

static struct error *read_files(struct reading *reading, const struct scanner_options *options,
				struct recording *recording)
{
	CLEANUP(scanner_cleanup) struct scanner *scanner = scanner_create(options, recording);

	vec_for_each(file, &reading->files)
		TRY(read_file(reading, file, scanner, recording));
	vec_for_each(warning, &reading->left_out) {
		recording->complete = false;
		recording_add_warning(recording, *warning);
	}
	scanner_finish(scanner);
	recording->file_bytes = reading->file_bytes;
	return NULL;
}

static void note_gaps(struct recording *recording)
{
	uint64_t gaps_ns = recording->end_ns - recording->start_ns - recording->recorded_ns;

	if (!gaps_ns)
		return;

	AUTO_FREE char *note =
		xasprintf("%s between the files was not recorded", format_duration(gaps_ns).text);

	recording_add_warning(recording, note);
}

/* Two recorders on one program each account for all of its time. */
static void note_double_cover(struct recording *recording)
{
	CLEANUP(map_deinit) struct map latest = { 0 };

	if (recording->sources.count == 1)
		return;
	vec_for_each(thread, &recording->threads) {
		uint64_t key = (uint64_t)recording->sources.items[thread->source].info.host << 32 |
			       thread->tid;
		const struct thread *other = map_get_pointer(&latest, key);

		if (!thread_is_counted(thread))
			continue;
		if (other && other->source != thread->source && other->first_ns < thread->last_ns &&
		    thread->first_ns < other->last_ns) {
			recording_add_warning(recording,
					      "two recorders followed the same threads at "
					      "the same time, so that time counts twice");
			return;
		}
		map_put_pointer(&latest, key, thread);
	}
}

/* Learns only the recording's end. */
static struct error *make_first_pass(struct reading *reading, struct recording *first_pass)
{
	const struct scan_visitor nobody = { 0 };
	const struct scanner_options options = { .visitor = &nobody,
						 .filter = &reading->input->filter };

	reading->in_first_pass = true;
	TRY(read_files(reading, &options, first_pass));
	reading->in_first_pass = false;
	return NULL;
}

static void first_pass_deinit(struct recording *first_pass)
{
	first_pass->catalog = NULL;
	recording_deinit(first_pass);
}

struct error *scan(const struct input *input, const struct scan_visitor *visitor,
		   struct recording *recording)
{
	const struct filter *filter = &input->filter;
	CLEANUP(reading_deinit) struct reading reading = { .input = input };
	CLEANUP(first_pass_deinit) struct recording first_pass = { 0 };
	CLEANUP(idle_set_deinit) struct idle_set idle = { 0 };
	struct scanner_options options = { .visitor = visitor, .filter = filter };
	bool needs_first_pass = time_range_needs_end(filter);

	if (filter->no_idle && !visitor->unfiltered)
		TRY(input->load_idle(input, &idle, &recording->catalog));
	else
		recording->catalog = catalog_create();
	first_pass.catalog = recording->catalog;
	TRY(list_files(&reading, recording));
	reading.bytes_in_all = reading.file_bytes * (1 + needs_first_pass);
	if (needs_first_pass)
		TRY(make_first_pass(&reading, &first_pass));

	struct interval range =
		time_range_resolve(filter, &reading.files.items[0].info, first_pass.end_ns);

	options.idle = &idle;
	options.from_ns = range.from_ns;
	options.to_ns = range.to_ns;
	TRY(read_files(&reading, &options, recording));
	if (filter_goes_by_names(filter))
		filter_narrow_threads(recording);
	note_gaps(recording);
	note_double_cover(recording);
	if (filter_has_range(filter) && !recording->recorded_ns)
		return time_range_missed(recording);
	return NULL;
}

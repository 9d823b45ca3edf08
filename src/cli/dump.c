#include <errno.h>
#include <inttypes.h>

#include "analysis/scan/record_filter.h"
#include "base/text.h"
#include "cli/input.h"
#include "output/text/record_dump.h"

extern const struct command dump_command;

static struct error *take_option(void *input, int id, const char *value)
{
	return input_take_option(input, id, value);
}

static struct error *dump_records(struct reader *reader, const struct catalog *catalog,
				  struct record_filter *selection)
{
	CLEANUP(record_dump_deinit) struct record_dump dump = { .out = stdout, .catalog = catalog };
	const struct record *record;

	while (!ferror(stdout)) {
		TRY(reader_next(reader, &record));
		if (!record)
			break;
		if (record_filter_selects(selection, catalog, record))
			record_dump_put(&dump, reader_position(reader), record);
	}
	return NULL;
}

static void warn(const char *path, const struct reader *reader,
		 const struct record_filter *selection)
{
	fflush(stdout);
	if (reader_damage(reader))
		notice("warning: %s is incomplete: %s", path, reader_damage(reader));
	if (reader_unknown_entries(reader))
		notice("warning: %s has %" PRIu64
		       " entries of a later release, which are not shown",
		       path, reader_unknown_entries(reader));
	if (selection->by_thread && !selection->threads.count)
		notice("warning: no thread of %s matches the filters", path);
}

static struct error *dump_file(const char *path, const struct filter *filter)
{
	CLEANUP(record_filter_deinit) struct record_filter selection = { 0 };

	TRY(record_filter_init(&selection, filter, path));

	struct catalog *catalog = catalog_create();
	struct reader *reader;
	struct error *error =
		reader_open(path, catalog, &reader) ?: dump_records(reader, catalog, &selection);

	if (!error)
		warn(path, reader, &selection);
	reader_close(reader);
	catalog_destroy(catalog);
	return error;
}

static struct error *run(int argc, char **argv, int *exit_status)
{
	CLEANUP(input_deinit) struct input input = { 0 };
	size_t left_out = 0;

	(void)exit_status;
	TRY(input_parse(&dump_command, argc, argv, take_option, &input, &input));
	if (input.filter.no_idle)
		return error_usage(
			"--no-idle: raw records are not judged; use it with `offcpu script`");
	vec_for_each(path, &input.paths) {
		AUTO_FREE char *printable = text_printable(*path);

		if (input.paths.count > 1)
			printf("# %s\n", printable);

		struct error *error = dump_file(*path, &input.filter);

		if (!error || error->errnum != ENODATA || ++left_out == input.paths.count) {
			TRY(error);
			continue;
		}
		notice("warning: %s; it is left out", error->message);
		error_destroy(error);
	}
	return NULL;
}

const struct command dump_command = {
	.name = "dump",
	.summary = "Print every raw record, with its block's offset and its own in the block",
	.usage = "[options] [FILE...]",
	.examples = "  offcpu dump | less\n"
		    "  offcpu dump --tid 4242 --time 1,1.5\n",
	.options = { input_options, filter_options },
	.run = run,
};

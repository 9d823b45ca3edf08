#include "base/map.h"
#include "base/text.h"
#include "cli/input.h"
#include "output/text/event_attr.h"

extern const struct command evlist_command;

struct evlist {
	struct input input;
	bool verbose;
};

static const struct option_spec options[] = {
	{ "verbose", 'v', NULL, "With each event's attributes, as it was opened" },
	{ 0 },
};

static struct error *take_option(void *context, int id, const char *value)
{
	struct evlist *evlist = context;

	if (id != 'v')
		return input_take_option(&evlist->input, id, value);
	evlist->verbose = true;
	return NULL;
}

static void print_text(const struct catalog *catalog, const char *label, string_id text)
{
	AUTO_FREE char *printable = text_printable(catalog_string(catalog, text));

	if (text)
		printf("%s%s", label, printable);
}

static void print_events(const struct catalog *catalog, const struct source *source, bool verbose)
{
	CLEANUP(map_deinit) struct map listed = { 0 };

	vec_for_each(event, &source->events) {
		/* On a hybrid machine an event is opened once for each kind of core. */
		if (!verbose && map_get(&listed, event->name))
			continue;
		map_put(&listed, event->name, 1);
		print_text(catalog, "", event->name);
		if (verbose) {
			fputs(": ", stdout);
			event_attr_print(stdout, event);
			print_text(catalog, ", leader: ", event->leader);
			print_text(catalog, ", pmu: ", event->pmu);
			print_text(catalog, ", cpus: ", event->cpus);
		}
		putchar('\n');
	}
}

static struct error *list_events(struct evlist *evlist)
{
	CLEANUP(recording_deinit) struct recording recording = { 0 };

	TRY(scan(&evlist->input, &(struct scan_visitor){ 0 }, &recording));
	vec_for_each(source, &recording.sources) {
		if (recording.sources.count > 1) {
			printf("# %s",
			       recording_clock_time(&recording, source->info.start_ns).text);
			print_text(recording.catalog, " on ", source->info.host);
			putchar('\n');
		}
		print_events(recording.catalog, source, evlist->verbose);
	}
	fflush(stdout);
	input_warn(&evlist->input, &recording);
	return NULL;
}

static struct error *run(int argc, char **argv, int *exit_status)
{
	struct evlist evlist = { 0 };
	struct error *error =
		input_parse(&evlist_command, argc, argv, take_option, &evlist, &evlist.input)
			?: list_events(&evlist);

	(void)exit_status;
	input_deinit(&evlist.input);
	return error;
}

const struct command evlist_command = {
	.name = "evlist",
	.summary = "List the perf events of a recording",
	.usage = "[options] [FILE...]",
	.examples = "  offcpu evlist\n"
		    "  offcpu evlist -v -i stall.data\n",
	.options = { options, input_options, filter_options },
	.run = run,
};

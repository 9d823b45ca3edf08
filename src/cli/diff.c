#include <strings.h>

#include "cli/input.h"
#include "output/flame/folded.h"
#include "output/flame/svg.h"
#include "output/out_file.h"
#include "output/stack_volume.h"
#include "output/text/diff_report.h"

enum {
	OPTION_JSON = OPTION_LONG_ONLY,
	OPTION_FOLDED,
	OPTION_ABSOLUTE,
	OPTION_SCALED,
	OPTION_INVERTED,
	OPTION_TOP,
};

static const struct option_spec options[] = {
	{ "output", 'o', "FILE", "Write there: .svg, .json, .folded or .txt" },
	{ "json", OPTION_JSON, NULL, "Print one JSON object" },
	{ "folded", OPTION_FOLDED, NULL, "Print folded stacks with both weights" },
	{ "absolute", OPTION_ABSOLUTE, NULL,
	  "Compare times as recorded; the default for whole runs" },
	{ "scaled", OPTION_SCALED, NULL,
	  "Scale BEFORE to the duration of AFTER; the default otherwise" },
	{ "inverted", OPTION_INVERTED, NULL, "Merge stacks from their innermost frame" },
	{ "top", OPTION_TOP, "N", "Stacks in each table of the text (default 10)" },
	{ 0 },
};

enum format {
	FORMAT_UNSET,
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_FOLDED,
	FORMAT_SVG,
};

struct request {
	struct input input; /* its paths are BEFORE and AFTER */
	const char *output;
	enum format format;
	enum diff_scaling scaling;
	bool inverted;
	uint64_t top;
};

static void request_deinit(struct request *request)
{
	input_deinit(&request->input);
}

static struct error *choose(struct request *request, enum format format)
{
	if (request->format != FORMAT_UNSET && request->format != format)
		return error_usage("another format is chosen already");
	request->format = format;
	return NULL;
}

static struct error *take_option(void *context, int id, const char *value)
{
	struct request *request = context;

	switch (id) {
	case 'o':
		request->output = value;
		return NULL;
	case OPTION_JSON:
		return choose(request, FORMAT_JSON);
	case OPTION_FOLDED:
		return choose(request, FORMAT_FOLDED);
	case OPTION_ABSOLUTE:
	case OPTION_SCALED:
		request->scaling = id == OPTION_SCALED ? DIFF_SCALED : DIFF_ABSOLUTE;
		return NULL;
	case OPTION_INVERTED:
		request->inverted = true;
		return NULL;
	case OPTION_TOP:
		return parse_integer(value, 1, INT32_MAX, &request->top);
	default:
		return input_take_option(&request->input, id, value);
	}
}

static struct error *choose_by_extension(struct request *request)
{
	static const struct {
		const char *extension;
		enum format format;
	} formats[] = {
		{ "", FORMAT_TEXT },         { "txt", FORMAT_TEXT }, { "json", FORMAT_JSON },
		{ "folded", FORMAT_FOLDED }, { "svg", FORMAT_SVG },
	};

	for (size_t i = 0; i < ARRAY_SIZE(formats) && request->format == FORMAT_UNSET; i++)
		if (!strcasecmp(path_extension(request->output), formats[i].extension))
			request->format = formats[i].format;
	if (request->format == FORMAT_UNSET)
		return error_usage("cannot write %s: choose .svg, .json, .folded or .txt",
				   request->output);
	return NULL;
}

static struct error *load_side(struct diff *diff, enum side side, const struct input *both,
			       bool spells_all_stacks)
{
	CLEANUP(recording_deinit) struct recording recording = { 0 };
	CLEANUP(profile_deinit) struct profile profile = { 0 };
	struct input input = *both;

	input.paths.items += side;
	input.paths.count = 1;
	TRY(profile_load(&profile, &recording, &input,
			 &(struct profile_options){ .queue_reasons = true }));
	if (!recording.recorded_ns)
		return error_new("cannot compare %s: it covers no time", input.paths.items[0]);
	input_warn(&input, &recording);
	if (spells_all_stacks)
		TRY(check_profile_volume(&profile, &recording));
	diff_add_side(diff, side, &profile, &recording);
	return NULL;
}

static void write_diff(FILE *out, const struct diff *diff, const struct request *request)
{
	CLEANUP(labels_deinit) struct labels labels = { .recording = &diff->names };
	const char *const *paths = request->input.paths.items;
	const struct diff_report report = { .diff = diff,
					    .labels = &labels,
					    .paths = { paths[SIDE_BEFORE], paths[SIDE_AFTER] },
					    .stacks_max = request->top };
	AUTO_FREE char *title = xasprintf("From %s to %s", basename(paths[SIDE_BEFORE]),
					  basename(paths[SIDE_AFTER]));

	if (request->format == FORMAT_SVG)
		svg_write_diff(out, diff, &labels,
			       &(struct svg_options){ .title = title,
						      .filter = &request->input.filter,
						      .inverted = request->inverted });
	else if (request->format == FORMAT_JSON)
		diff_write_json(out, &report);
	else if (request->format == FORMAT_FOLDED)
		folded_write_diff(out, diff, &labels,
				  &(struct folded_options){ .inverted = request->inverted });
	else
		diff_write_text(out, &report);
}

extern const struct command diff_command;

static struct error *run(int argc, char **argv, int *exit_status)
{
	CLEANUP(request_deinit) struct request request = { .top = 10 };
	CLEANUP(diff_deinit) struct diff diff = { 0 };
	CLEANUP(out_file_deinit) struct out_file out = { 0 };
	int first;

	(void)exit_status;
	TRY(command_parse(&diff_command, argc, argv, take_option, &request, &first));
	if (argc - first != SIDE_COUNT)
		return error_usage("name two recordings: `offcpu diff BEFORE AFTER`");
	for (int i = first; i < argc; i++)
		vec_push(&request.input.paths, argv[i]);
	TRY(input_complete(&request.input));
	TRY(input_check_output(&request.input, request.output));
	TRY(choose_by_extension(&request));
	TRY(out_file_open(&out, request.output));
	for (int side = 0; side < SIDE_COUNT; side++)
		TRY(load_side(&diff, side, &request.input, request.format != FORMAT_TEXT));
	diff_compare(&diff, request.scaling);
	write_diff(out.stream, &diff, &request);
	return out_file_commit(&out);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "Show what grew and what shrank between two recordings",
	.usage = "[options] BEFORE AFTER",
	.examples = "  offcpu diff before.data after.data\n"
		    "  offcpu diff --no-idle -o diff.svg before.data after.data\n"
		    "  offcpu diff --absolute --json old-build.data new-build.data\n",
	.options = { options, filter_options },
	.run = run,
};

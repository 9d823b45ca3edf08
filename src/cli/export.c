#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/input.h"
#include "output/export/export.h"
#include "output/out_file.h"

#define BROWSER_EVENTS 500000
#define FORMAT_NAMES EACH_EXPORT(EXPORT_LISTED)

enum {
	OPTION_EMBED_NAMES = OPTION_LONG_ONLY
};

static const struct export_format formats[] = { EACH_EXPORT(EXPORT_FORMAT) };

struct export_options {
	struct input input;
	const struct export_format *format;
	const char *path;
	bool embed_names;
};

static const struct option_spec export_options[] = {
	{ .name = "format", .id = 'f', .value = "FORMAT", .help = FORMAT_NAMES },
	{ .name = "output",
	  .id = 'o',
	  .value = "FILE",
	  .help = "Where to write (default: stdout); a name in .gz is compressed" },
	{ .name = "embed-names",
	  .id = OPTION_EMBED_NAMES,
	  .help = "perf: store all function names, for reading without the binaries" },
	{ 0 },
};

static const struct export_format *nearest_format(const char *name)
{
	const struct export_format *nearest = NULL;
	size_t least = 3;

	for (const struct export_format *format = formats; format < formats + ARRAY_SIZE(formats);
	     format++) {
		size_t distance = text_distance(name, format->name);

		if (name[0] && distance > 1 && !strncasecmp(format->name, name, strlen(name)))
			distance = 1;
		for (size_t i = 0; i < ARRAY_SIZE(format->other_names); i++)
			if (format->other_names[i] && !strcasecmp(name, format->other_names[i]))
				return format;
		if (distance < least) {
			least = distance;
			nearest = format;
		}
	}
	return nearest;
}

static struct error *parse_format(const char *text, const struct export_format **format)
{
	AUTO_FREE char *copy = xstrdup(text);
	const char *name = text_trim(copy);

	*format = nearest_format(name);
	if (*format && !strcasecmp(name, (*format)->name))
		return NULL;
	if (*format)
		return error_usage("unknown format '%s'; did you mean %s?", name, (*format)->name);
	return error_usage("unknown format '%s'; choose " FORMAT_NAMES
			   ". Folded stacks, SVG and HTML come from `offcpu flame`",
			   name);
}

static struct error *take_option(void *context, int id, const char *value)
{
	struct export_options *options = context;

	switch (id) {
	case 'f':
		return parse_format(value, &options->format);
	case 'o':
		options->path = value;
		return NULL;
	case OPTION_EMBED_NAMES:
		options->embed_names = true;
		return NULL;
	default:
		return input_take_option(&options->input, id, value);
	}
}

static struct error *check_options(const struct export_options *options)
{
	if (!options->format)
		return error_usage("choose a format with -f: " FORMAT_NAMES);
	if (options->embed_names && !options->format->may_omit_names)
		return error_usage(
			"--embed-names is for -f perf; the others always hold the names");
	return input_check_output(&options->input, options->path);
}

static bool wants_gzip(const struct export_options *options)
{
	return options->format->compressed || !strcasecmp(path_extension(options->path), "gz");
}

static bool is_pipe(FILE *stream)
{
	struct stat status;

	return !fstat(fileno(stream), &status) &&
	       (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static struct error *write_export(const struct export_options *options, struct export_job *job,
				  FILE *out)
{
	if (options->format->binary && isatty(fileno(out)))
		return error_usage("%s is a binary format; name a file with -o",
				   options->format->name);
	job->out = out;
	job->to_pipe = is_pipe(out);
	if (wants_gzip(options))
		TRY(gzip_stream_open(out, &job->out));

	struct error *error = options->format->write(job);

	if (job->out != out)
		fclose(job->out);
	return error;
}

/* The JSON formats are read by web pages, and take up to a kilobyte for each event. */
static void warn_if_large(const struct export_format *format, const struct timeline *timeline)
{
	uint64_t events = 0;

	vec_for_each(lane, &timeline->lanes)
		events += lane->waits.count + lane->samples.count;
	if (!format->binary && events > BROWSER_EVENTS)
		notice("warning: %s events may be too many for a browser; narrow the export with "
		       "--time, --comm or --no-idle",
		       format_count(events).text);
}

static void export_options_deinit(struct export_options *options)
{
	input_deinit(&options->input);
}

static void export_job_deinit(struct export_job *job)
{
	labels_deinit(&job->labels);
	timeline_deinit(&job->timeline);
}

extern const struct command export_command;

static struct error *run_export(int argc, char **argv, int *exit_status)
{
	CLEANUP(export_options_deinit) struct export_options options = { 0 };
	CLEANUP(export_job_deinit) struct export_job job = { .input = &options.input };
	CLEANUP(out_file_deinit) struct out_file file = { 0 };

	(void)exit_status;
	TRY(input_parse(&export_command, argc, argv, take_option, &options, &options.input));
	TRY(check_options(&options));
	job.labels.recording = &job.timeline.recording;
	job.embed_names = options.embed_names;
	TRY(out_file_open(&file, options.path));
	out_file_expect_much(&file);
	TRY(write_export(&options, &job, file.stream));
	TRY(out_file_commit(&file));
	input_warn(&options.input, &job.timeline.recording);
	warn_if_large(options.format, &job.timeline);
	return NULL;
}

const struct command export_command = {
	.name = "export",
	.summary = "Convert a recording for " FORMAT_NAMES,
	.usage = "-f FORMAT [-o FILE] [-i FILE]... [filters]",
	.examples = "  offcpu export -f pprof -o wall.pb.gz && go tool pprof -top wall.pb.gz\n"
		    "  offcpu export -f otlp -o profiles.otlp\n"
		    "  offcpu export -f perfetto --time 2,3 -o trace.json\n"
		    "  offcpu export -f firefox -i web1.data -i web2.data -o profile.json.gz\n"
		    "  offcpu export -f speedscope --comm worker -o worker.speedscope.json\n"
		    "  offcpu export -f perf -o perf.data && perf report\n",
	.options = { export_options, input_options, filter_options },
	.run = run_export,
};

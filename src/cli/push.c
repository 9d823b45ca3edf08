#include "cli/push.h"

#include <errno.h>
#include <unistd.h>

#include "base/text.h"

enum {
	OPTION_TO = OPTION_LONG_ONLY,
	OPTION_FOLLOW,
	OPTION_SENT_LIST,
};

static const struct option_spec push_specs[] = {
	{ .name = "to",
	  .id = OPTION_TO,
	  .value = "URL",
	  .help = "The receiver (default: $OTEL_EXPORTER_OTLP_ENDPOINT)" },
	{ .name = "format",
	  .id = 'f',
	  .value = "FORMAT",
	  .help = "otlp (the default) or pyroscope" },
	{ .name = "follow",
	  .id = OPTION_FOLLOW,
	  .help = "Go on as `record --rotate` writes more, and never stop retrying" },
	{ .name = "sent-list",
	  .id = OPTION_SENT_LIST,
	  .value = "FILE",
	  .help = "Where to note what has been sent (default: in the folder)" },
	{ .name = "input",
	  .id = 'i',
	  .value = "FILE",
	  .help = "A recording or folder, also without -i" },
	{ 0 },
};

static struct error *parse_format(const char *text, enum push_format *format)
{
	AUTO_FREE char *copy = xstrdup(text);
	const char *name = text_trim(copy);

	*format = !strcasecmp(name, "pyroscope") ? PUSH_PYROSCOPE : PUSH_OTLP;
	if (*format == PUSH_OTLP && strcasecmp(name, "otlp") != 0)
		return error_usage("unknown format '%s'; choose otlp or pyroscope", name);
	return NULL;
}

static struct error *take_option(void *context, int id, const char *value)
{
	struct push_options *options = context;

	switch (id) {
	case OPTION_TO:
		options->url = value;
		return NULL;
	case 'f':
		return parse_format(value, &options->format);
	case OPTION_FOLLOW:
		options->follow = true;
		return NULL;
	case OPTION_SENT_LIST:
		options->sent_list = value;
		return NULL;
	default:
		return input_take_option(&options->input, id, value);
	}
}

extern const struct command push_command;

struct error *push_options_parse(struct push_options *options, int argc, char **argv)
{
	int first;

	TRY(command_parse(&push_command, argc, argv, take_option, options, &first));
	for (int i = first; i < argc; i++)
		vec_push(&options->input.paths, argv[i]);
	if (!options->input.paths.count)
		return error_usage(
			"name a recording or a folder to send; see `offcpu push --help`");
	return NULL;
}

void push_options_deinit(struct push_options *options)
{
	input_deinit(&options->input);
}

/* Another program does the work, so that the recorder holds no network library and starts without
 * loading one. */
static struct error *run_push(int argc, char **argv, int *exit_status)
{
	CLEANUP(push_options_deinit) struct push_options options = { 0 };
	AUTO_FREE char *own = realpath("/proc/self/exe", NULL);

	(void)exit_status;
	TRY(push_options_parse(&options, argc, argv));
	if (!own)
		return error_os(errno, "cannot find offcpu-push: /proc/self/exe");

	AUTO_FREE char *program =
		xasprintf("%.*s/offcpu-push", (int)(strrchr(own, '/') - own), own);

	argv[0] = program;
	execv(program, argv);
	return error_os(errno, "cannot run %s, which `make install` and the .deb put beside offcpu",
			program);
}

const struct command push_command = {
	.name = "push",
	.summary = "Send recordings to an OpenTelemetry collector or to Pyroscope",
	.usage = "--to URL [--format FORMAT] [--follow] FILE|FOLDER... [filters]",
	.examples =
		"  offcpu push --to http://localhost:4318 offcpu.data\n"
		"  offcpu push --to http://localhost:4040 --format pyroscope --follow recordings/\n"
		"  # Tokens go in OTEL_EXPORTER_OTLP_HEADERS, never on the command line.\n",
	.options = { push_specs, filter_options },
	.run = run_push,
};

#include "cli/command.h"

#include <getopt.h>

#include "base/text.h"

spec_vec command_specs(const struct command *command)
{
	spec_vec specs = { 0 };

	for (size_t i = 0; i < OPTION_TABLES_MAX; i++)
		for (const struct option_spec *spec = command->options[i]; spec && spec->name;
		     spec++)
			vec_push(&specs, *spec);
	vec_push(&specs,
		 (struct option_spec){
			 .name = "help", .id = 'h', .value = NULL, .help = "Show this help" });
	return specs;
}

void spec_vec_deinit(spec_vec *specs)
{
	vec_deinit(specs);
}

void command_print_help(const struct command *command, FILE *out)
{
	CLEANUP(spec_vec_deinit) spec_vec specs = command_specs(command);

	fprintf(out, "%s\n\nusage: offcpu %s %s\n\noptions:\n", command->summary, command->name,
		command->usage);
	vec_for_each(spec, &specs) {
		AUTO_FREE char *form = xasprintf("--%s %s", spec->name, spec->value ?: "");

		if (spec->id < OPTION_LONG_ONLY)
			fprintf(out, "  -%c, %-24s %s\n", spec->id, form, spec->help);
		else
			fprintf(out, "      %-24s %s\n", form, spec->help);
	}
	fprintf(out, "\nexamples:\n%s", command->examples);
}

static struct error *unknown_option(const struct command *command, const spec_vec *specs,
				    const char *argument)
{
	if (optopt && strncmp(argument, "--", 2) != 0)
		return error_usage("unknown option '-%c'; see `offcpu %s --help`", optopt,
				   command->name);

	AUTO_FREE char *typed = xstrndup(argument, strcspn(argument, "="));
	const char *name = typed + strspn(typed, "-");
	const char *nearest = NULL;
	size_t least = 3;

	vec_for_each(spec, specs) {
		size_t distance = text_distance(name, spec->name);

		if (!strcmp(name, spec->name))
			return error_usage("%s takes no value", typed);
		if (distance < least) {
			least = distance;
			nearest = spec->name;
		}
	}
	if (nearest)
		return error_usage("unknown option '%s'; did you mean --%s?", typed, nearest);
	return error_usage("unknown option '%s'; see `offcpu %s --help`", typed, command->name);
}

static struct error *name_option(struct error *error, const spec_vec *specs, int id)
{
	vec_for_each(spec, specs) {
		if (spec->id != id)
			continue;
		if (id < OPTION_LONG_ONLY)
			return error_wrap(error, "-%c/--%s", id, spec->name);
		return error_wrap(error, "--%s", spec->name);
	}
	return error;
}

static bool continues_ids(const struct command *command, int id, const char *word)
{
	return command->id_options && id < OPTION_LONG_ONLY && strchr(command->id_options, id) &&
	       word[0] && !word[strspn(word, "0123456789")];
}

struct error *command_parse(const struct command *command, int argc, char **argv,
			    option_handler *handler, void *context, int *first_operand)
{
	CLEANUP(spec_vec_deinit) spec_vec specs = command_specs(command);
	AUTO_FREE struct option *longs = xcalloc(specs.count + 1, sizeof(*longs));
	AUTO_FREE char *shorts = xcalloc(specs.count + 2, 2);
	char *next = stpcpy(shorts, command->operands_end_options ? "+:" : ":");

	for (size_t i = 0; i < specs.count; i++) {
		const struct option_spec *spec = &specs.items[i];

		longs[i] = (struct option){ spec->name, spec->value != NULL, NULL, spec->id };
		if (spec->id >= OPTION_LONG_ONLY)
			continue;
		*next++ = (char)spec->id;
		if (spec->value)
			*next++ = ':';
	}

	optind = 0;
	for (int id; (id = getopt_long(argc, argv, shorts, longs, NULL)) != -1;) {
		if (id == '?')
			return unknown_option(command, &specs, argv[optind - 1]);
		if (id == ':')
			return name_option(error_usage("needs a value"), &specs, optopt);
		if (id == 'h') {
			command_print_help(command, stdout);
			exit(0);
		}
		TRY(name_option(handler(context, id, optarg), &specs, id));
		while (optind < argc && continues_ids(command, id, argv[optind]))
			TRY(name_option(handler(context, id, argv[optind++]), &specs, id));
	}
	if (first_operand)
		*first_operand = optind;
	else if (optind < argc)
		return error_usage("unexpected argument '%s'; see `offcpu %s --help`", argv[optind],
				   command->name);
	return NULL;
}

#include "generate.h"

/* Keeps roff from reading requests in the text, and from changing what users will copy. */
static void put_roff(const char *text)
{
	fputs("\\&", stdout);
	for (; *text; text++) {
		if (*text == '-')
			fputs("\\-", stdout);
		else if (*text == '\\')
			fputs("\\e", stdout);
		else if (*text == '\'')
			fputs("\\(aq", stdout);
		else if (*text == '`')
			fputs("\\(ga", stdout);
		else if (*text == '\n' && text[1])
			fputs("\n\\&", stdout);
		else
			putchar(*text);
	}
}

static void put_option(const struct option_spec *spec)
{
	fputs(".TP\n", stdout);
	if (spec->id < OPTION_LONG_ONLY)
		printf("\\fB\\-%c\\fR, ", spec->id);
	fputs("\\fB\\-\\-", stdout);
	put_roff(spec->name);
	if (spec->value) {
		fputs(" \\fI", stdout);
		put_roff(spec->value);
	}
	fputs("\\fR\n", stdout);
	put_roff(spec->help);
	putchar('\n');
}

static void put_command(const struct command *command)
{
	CLEANUP(spec_vec_deinit) spec_vec specs = command_specs(command);

	printf(".SS offcpu %s\n", command->name);
	put_roff(command->summary);
	printf("\n.PP\n.B offcpu %s\n", command->name);
	put_roff(command->usage);
	putchar('\n');
	vec_for_each(spec, &specs)
		put_option(spec);
	fputs(".PP\nExamples:\n.PP\n.EX\n", stdout);
	put_roff(command->examples);
	fputs(".EE\n", stdout);
}

void write_man_commands(void)
{
	for (const struct command *const *command = commands; *command; command++)
		put_command(*command);
}

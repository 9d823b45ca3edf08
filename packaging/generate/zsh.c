#include <string.h>

#include "generate.h"

/* For use between single quotes, in a specification of _arguments or _describe. */
static void put_escaped(const char *text)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
	}
}

static void put_option(const struct option_spec *spec)
{
	static const char *const actions[] = {
		[VALUE_FILE] = "_files",
		[VALUE_PID] = "_pids",
		[VALUE_OTHER] = " ",
	};

	fputs("\t\t\t'*'", stdout);
	if (spec->id < OPTION_LONG_ONLY)
		printf("{-%c%s,--%s%s}", spec->id, spec->value ? "+" : "", spec->name,
		       spec->value ? "=" : "");
	else
		printf("--%s%s", spec->name, spec->value ? "=" : "");
	fputs("'[", stdout);
	put_escaped(spec->help);
	putchar(']');
	if (spec->value) {
		putchar(':');
		put_escaped(spec->value);
		printf(":%s", actions[value_kind_of(spec)]);
	}
	puts("'");
}

static void put_command(const struct command *command)
{
	CLEANUP(spec_vec_deinit) spec_vec specs = command_specs(command);

	printf("\t%s)\n\t\toptions=(\n", command->name);
	vec_for_each(spec, &specs)
		put_option(spec);
	printf("\t\t\t'%s'\n\t\t)\n\t\t;;\n",
	       command->operands_end_options ? "*::command:_normal" : "*:file:_files");
}

void write_zsh_tables(void)
{
	puts("\tsubcommands=(");
	for (const struct command *const *command = commands; *command; command++) {
		printf("\t\t'%s:", (*command)->name);
		put_escaped((*command)->summary);
		puts("'");
	}
	puts("\t)\n\tcase $words[2] in");
	for (const struct command *const *command = commands; *command; command++)
		put_command(*command);
	puts("\tesac");
}

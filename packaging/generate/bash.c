#include "generate.h"

static void put_options(const char *variable, const struct command *command, enum value_kind kind)
{
	CLEANUP(spec_vec_deinit) spec_vec specs = command_specs(command);

	printf("\t\t%s='", variable);
	vec_for_each(spec, &specs) {
		if (value_kind_of(spec) != kind)
			continue;
		if (spec->id < OPTION_LONG_ONLY)
			printf(" -%c", spec->id);
		printf(" --%s", spec->name);
	}
	puts(" '");
}

void write_bash_tables(void)
{
	fputs("\tcommands='", stdout);
	for (const struct command *const *command = commands; *command; command++)
		printf("%s ", (*command)->name);
	puts("'\n\tcase ${COMP_WORDS[1]} in");
	for (const struct command *const *command = commands; *command; command++) {
		printf("\t%s)\n", (*command)->name);
		put_options("flags", *command, VALUE_NONE);
		put_options("take_file", *command, VALUE_FILE);
		put_options("take_pid", *command, VALUE_PID);
		put_options("take_other", *command, VALUE_OTHER);
		puts("\t\t;;");
	}
	puts("\tesac");
}

/* usage: generate man|bash|zsh <TEMPLATE
 * Copies the template, with the tables in place of the line that holds @TABLES@. They come from the
 * commands' own, so they cannot drift from the program. */
#include <string.h>

#include "base/version.h"
#include "cli/command.h"

enum value_kind {
	VALUE_NONE,
	VALUE_FILE,
	VALUE_PID,
	VALUE_OTHER
};

/* What a shell can offer for an option's value, judged by the value's name in the help. */
static enum value_kind value_kind_of(const struct option_spec *spec)
{
	static const char *const paths[] = { "FILE", "OUT", "PATH", "DIR" };

	if (!spec->value)
		return VALUE_NONE;
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (strstr(spec->value, paths[i]))
			return VALUE_FILE;
	return strstr(spec->value, "PID") ? VALUE_PID : VALUE_OTHER;
}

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

static void put_man_option(const struct option_spec *spec)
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

static void put_man_command(const struct command *command)
{
	CLEANUP(spec_vec_deinit) spec_vec specs = command_specs(command);

	printf(".SS offcpu %s\n", command->name);
	put_roff(command->summary);
	printf("\n.PP\n.B offcpu %s\n", command->name);
	put_roff(command->usage);
	putchar('\n');
	vec_for_each(spec, &specs)
		put_man_option(spec);
	fputs(".PP\nExamples:\n.PP\n.EX\n", stdout);
	put_roff(command->examples);
	fputs(".EE\n", stdout);
}

static void write_man_commands(void)
{
	for (const struct command *const *command = commands; *command; command++)
		put_man_command(*command);
}

static void put_bash_options(const char *variable, const struct command *command,
			     enum value_kind kind)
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

static void write_bash_tables(void)
{
	fputs("\tcommands='", stdout);
	for (const struct command *const *command = commands; *command; command++)
		printf("%s ", (*command)->name);
	puts("'\n\tcase ${COMP_WORDS[1]} in");
	for (const struct command *const *command = commands; *command; command++) {
		printf("\t%s)\n", (*command)->name);
		put_bash_options("flags", *command, VALUE_NONE);
		put_bash_options("take_file", *command, VALUE_FILE);
		put_bash_options("take_pid", *command, VALUE_PID);
		put_bash_options("take_other", *command, VALUE_OTHER);
		puts("\t\t;;");
	}
	puts("\tesac");
}

/* For use between single quotes, in a specification of _arguments or _describe. */
static void put_zsh_escaped(const char *text)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
	}
}

static void put_zsh_option(const struct option_spec *spec)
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
	put_zsh_escaped(spec->help);
	putchar(']');
	if (spec->value) {
		putchar(':');
		put_zsh_escaped(spec->value);
		printf(":%s", actions[value_kind_of(spec)]);
	}
	puts("'");
}

static void put_zsh_command(const struct command *command)
{
	CLEANUP(spec_vec_deinit) spec_vec specs = command_specs(command);

	printf("\t%s)\n\t\toptions=(\n", command->name);
	vec_for_each(spec, &specs)
		put_zsh_option(spec);
	printf("\t\t\t'%s'\n\t\t)\n\t\t;;\n",
	       command->operands_end_options ? "*::command:_normal" : "*:file:_files");
}

static void write_zsh_tables(void)
{
	puts("\tsubcommands=(");
	for (const struct command *const *command = commands; *command; command++) {
		printf("\t\t'%s:", (*command)->name);
		put_zsh_escaped((*command)->summary);
		puts("'");
	}
	puts("\t)\n\tcase $words[2] in");
	for (const struct command *const *command = commands; *command; command++)
		put_zsh_command(*command);
	puts("\tesac");
}

static void fill_template(void (*write_tables)(void))
{
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	while (getline(&line, &capacity, stdin) > 0) {
		const char *version = strstr(line, "@VERSION@");

		if (strstr(line, "@TABLES@"))
			write_tables();
		else if (version)
			printf("%.*s%s%s", (int)(version - line), line, OFFCPU_VERSION,
			       version + strlen("@VERSION@"));
		else
			fputs(line, stdout);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*write_tables)(void);
	} formats[] = {
		{ .name = "man", .write_tables = write_man_commands },
		{ .name = "bash", .write_tables = write_bash_tables },
		{ .name = "zsh", .write_tables = write_zsh_tables },
	};

	for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(formats); i++) {
		if (strcmp(argv[1], formats[i].name))
			continue;
		fill_template(formats[i].write_tables);
		return fflush(stdout) || ferror(stdout);
	}
	fputs("usage: generate man|bash|zsh <TEMPLATE\n", stderr);
	return 2;
}

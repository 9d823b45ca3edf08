/* usage: generate man|bash|zsh <TEMPLATE
 * Copies the template, with the tables in place of the line that holds @TABLES@. */
#include <string.h>

#include "base/memory.h"
#include "base/version.h"
#include "generate.h"

enum value_kind value_kind_of(const struct option_spec *spec)
{
	static const char *const paths[] = { "FILE", "OUT", "PATH", "DIR" };

	if (!spec->value)
		return VALUE_NONE;
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (strstr(spec->value, paths[i]))
			return VALUE_FILE;
	return strstr(spec->value, "PID") ? VALUE_PID : VALUE_OTHER;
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
		{ "man", write_man_commands },
		{ "bash", write_bash_tables },
		{ "zsh", write_zsh_tables },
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

/* Writers of the files that describe the command line. They read the commands' own tables, so
 * they cannot drift from the program. */
#pragma once

#include "cli/command.h"

void write_man_commands(void);
void write_bash_tables(void);
void write_zsh_tables(void);

enum value_kind {
	VALUE_NONE,
	VALUE_FILE,
	VALUE_PID,
	VALUE_OTHER
};

/* What a shell can offer for an option's value, judged by the value's name in the help. */
enum value_kind value_kind_of(const struct option_spec *spec);

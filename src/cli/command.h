/* A subcommand and its options, in tables that the parser, the help and the completions share. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/vec.h"

/* Arrays of these end with a zeroed one. */
struct option_spec {
	const char *name;  /* without the dashes */
	int id;            /* the short option's letter, or OPTION_LONG_ONLY and up */
	const char *value; /* how the help calls its argument; NULL for a flag */
	const char *help;
};

enum {
	OPTION_LONG_ONLY = 256,
	OPTION_TABLES_MAX = 3
};

struct command {
	const char *name;
	const char *summary;  /* one line */
	const char *usage;    /* what follows "offcpu NAME" */
	const char *examples; /* whole lines */
	const struct option_spec *options[OPTION_TABLES_MAX];
	bool operands_end_options; /* they are another program's command line */
	/* With that: the letters of options that also take the numbers after their value, as an
	 * unquoted $(pgrep x) gives them. */
	const char *id_options;
	/* argv[0] is the command's name. *exit_status starts at 0 and counts without an error. */
	struct error *(*run)(int argc, char **argv, int *exit_status);
};

typedef struct error *option_handler(void *context, int id, const char *value);

/* Calls the handler for each option, and names the option in its error. Answers --help itself and
 * exits. The operands end up from argv[*first_operand] on; with NULL there, none is allowed. */
MUST_CHECK struct error *command_parse(const struct command *command, int argc, char **argv,
				       option_handler *handler, void *context, int *first_operand);

typedef VEC(struct option_spec) spec_vec;

/* The options of all its tables, and --help. */
spec_vec command_specs(const struct command *command);
void spec_vec_deinit(spec_vec *specs);

void command_print_help(const struct command *command, FILE *out);

/* All commands, in the order of the help, ending with NULL. */
extern const struct command *const commands[];

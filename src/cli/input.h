/* The options that every reader shares: -i and the filters. */
#pragma once

#include "analysis/scan/scan.h"
#include "cli/command.h"

/* A command's own long-only ids stay below this. */
enum {
	OPTION_INPUT_FIRST = OPTION_LONG_ONLY + 256
};

extern const struct option_spec input_options[];  /* -i */
extern const struct option_spec filter_options[]; /* no short options */

/* For the `default:` of a command's option handler. */
MUST_CHECK struct error *input_take_option(struct input *input, int id, const char *value);
/* After parsing: the default file, a progress bar if stderr is a terminal, and the caps on memory
 * and time. */
MUST_CHECK struct error *input_complete(struct input *input);
/* command_parse() and input_complete() in one. The operands are recordings too. */
MUST_CHECK struct error *input_parse(const struct command *command, int argc, char **argv,
				     option_handler *handler, void *context, struct input *input);
void input_deinit(struct input *input);
/* Refuses an output, which may be NULL, that would replace one of the recordings. */
MUST_CHECK struct error *input_check_output(const struct input *input, const char *path);

/* After a scan: prints the notes on stderr, and warns of damage, losses and filters that matched
 * nothing. */
void input_warn(const struct input *input, const struct recording *recording);
void input_warn_without_notes(const struct input *input, const struct recording *recording);

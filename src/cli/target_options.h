/* The options that choose what to record, shared by `record` and `top`. */
#pragma once

#include "cli/command.h"
#include "record/common/options.h"

/* A command's own long-only ids stay below this. */
enum {
	OPTION_TARGET_FIRST = OPTION_LONG_ONLY + 512
};

extern const struct option_spec target_option_specs[]; /* takes -p, -t, -G, -a and -C */

/* Starts zeroed, but for the first. */
struct target_choice {
	struct target_options *target;
	bool chose_children; /* or chose against them */
};

/* For the `default:` of a command's option handler. */
MUST_CHECK struct error *target_take_option(struct target_choice *choice, int id,
					    const char *value);
/* After the last option. `operands` ends with NULL. */
MUST_CHECK struct error *target_complete(struct target_choice *choice, char **operands);

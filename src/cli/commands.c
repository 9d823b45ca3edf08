#include "cli/command.h"

/* clang-format off */
#define EACH_COMMAND(X) \
	/* Recording */ \
	X(record) \
	X(top) \
	/* Reading */ \
	X(report) \
	X(script) \
	X(flame) \
	X(view) \
	/* Explaining */ \
	X(why) \
	X(diff) \
	/* Converting */ \
	X(export) \
	X(push) \
	X(symbolize) \
	/* Inspecting */ \
	X(evlist) \
	X(dump) \
	/* The machine */ \
	X(check)
/* clang-format on */

#define DECLARE(name) extern const struct command name##_command;
#define LIST(name) &name##_command,

EACH_COMMAND(DECLARE)

const struct command *const commands[] = { EACH_COMMAND(LIST) NULL };

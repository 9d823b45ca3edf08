/* The sender's own process: its rights, and being asked to stop. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"

/* Gives up every capability for good. Root first becomes the owner of the file, since a recording
 * is private to the user who made it. */
MUST_CHECK struct error *process_drop_privileges(const struct stat *file);

/* From now on SIGINT and SIGTERM only ask to stop. */
void process_catch_stop(void);
/* Sleeps until the time is over or a stop is asked for. Returns whether one ever was. */
bool process_sleep_until_stop(uint64_t ns);

static inline bool process_is_stopping(void)
{
	return process_sleep_until_stop(0);
}

/* The sender's own process: its rights, and being asked to stop. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/vec.h"

struct path_need {
	const char *path;
	int mode; /* as for access() */
};

typedef VEC(struct path_need) path_needs;

static inline void path_needs_deinit(path_needs *needs)
{
	vec_deinit(needs);
}

/* Gives up every capability for good. Root first becomes the owner of the recordings, which are
 * private. If that user could not get at them, as in /root, we stay who we are, with the right to
 * open files and no other. */
MUST_CHECK struct error *process_drop_privileges(const path_needs *needs);

/* From now on SIGINT and SIGTERM only ask to stop. */
void process_catch_stop(void);
/* Sleeps until the time is over or a stop is asked for. Returns whether one ever was. */
bool process_sleep_until_stop(uint64_t ns);

static inline bool process_is_stopping(void)
{
	return process_sleep_until_stop(0);
}

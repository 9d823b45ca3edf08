/* The signals that ask the recorder to stop, and a watchdog that sees to it that it does.
 *
 * A thread receives them, since the main one may be stuck in a call on a pipe, a terminal or a
 * file system that no longer answers. */
#pragma once

#include "base/error.h"

/* From now on SIGINT, SIGTERM, SIGHUP (unless it is ignored) and `other` are not delivered. Each
 * can be read from *fd, which does not block, as a struct signalfd_siginfo. All but SIGUSR2 ask
 * to stop. Call it once, from the main thread, before any other exists. */
MUST_CHECK struct error *stop_signals_catch(int other, int *fd);
bool stop_was_asked(void);
/* The work is done. If tidying up then gets stuck, the watchdog exits quietly with this status. */
void stop_set_finished(int exit_status);

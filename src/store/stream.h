/* A pipe or a device as the recorder's output. Its reader cannot keep the recorder from ending. */
#pragma once

#include "base/error.h"

/* The errors name only the cause. The descriptor does not block. */
MUST_CHECK struct error *stream_open(int folder, const char *name, int *fd);
/* As long as it takes, unless the process has been asked to stop. */
MUST_CHECK struct error *stream_wait_for_room(int fd);

/* A recording that is thrown away, to learn whether `record` would work. */
#pragma once

#include "base/error.h"

/* Records an idle child for a moment, and returns the error that `record` would give. Like any
 * recording, it leaves this process with fewer capabilities. */
MUST_CHECK struct error *trial_record(bool ignore_kernel_bugs);

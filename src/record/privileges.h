/* The recorder's own standing in the system. Call these after any command has been forked. */
#pragma once

#include <stdbool.h>

/* More descriptors, if allowed. */
void privileges_make_room(void);

/* Once armed: gives up, for good, each capability that recording no longer needs. */
void privileges_drop(bool places_probes);

/* Tells threads that queue for something from a pool that is parked at the same place. */
#pragma once

#include "analysis/classify/wait_sites.h"

/* Fills each site's for_turn_ns. */
void wait_turns_gather(struct wait_sites *sites);

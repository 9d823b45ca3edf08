/* --sample-only with --flight and --trigger: a trigger switches full recording on for a while, and
 * counts only once that is over, so that its file holds both. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct recorder;

/* Starts zeroed. */
struct escalation {
	uint64_t until_ns;     /* 0 while the hooks are off */
	uint64_t not_again_ns; /* they are on for at most half of the time */
};

/* After each step of the recorder. */
MUST_CHECK struct error *escalation_step(struct recorder *recorder);

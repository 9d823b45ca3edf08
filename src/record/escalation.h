/* --sample-only with --flight and --trigger: a trigger switches full recording on for a while, and
 * counts only once that is over, so that its file holds both. */
#pragma once

#include "record/recorder_state.h"

/* After each step of the recorder. */
MUST_CHECK struct error *escalation_step(struct recorder *recorder);

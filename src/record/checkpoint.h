/* When checkpoints fall, and writing them. The instant of the next one is the cut. */
#pragma once

#include "record/recorder_state.h"

/* Sets the next checkpoint's instant, at `wanted_ns` or as soon after as every CPU is sure to see
 * it coming: one that passed it unawares would not save its thread's account. */
void checkpoint_set_cut(struct recorder *recorder, uint64_t wanted_ns);

void checkpoint_sleep_past_cut(const struct recorder *recorder);

/* At the cut that is set. The caller sets the next. */
MUST_CHECK struct error *checkpoint_write(struct recorder *recorder, bool is_last);

MUST_CHECK struct error *checkpoint_and_go_on(struct recorder *recorder);

/* Brings the cut forward to now, after any checkpoint that is due or about to be. */
MUST_CHECK struct error *checkpoint_cut_now(struct recorder *recorder);
/* One out of turn, unless the recording is over. */
MUST_CHECK struct error *checkpoint_now(struct recorder *recorder);

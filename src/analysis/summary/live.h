/* Cuts a running recording into views, in memory that does not grow with time. */
#pragma once

#include "analysis/summary/live_view.h"

struct live;

/* The records' ids are those of `catalog`. */
struct live *live_create(struct catalog *catalog, uint64_t interval_ns, bool interpreter_frames);
void live_destroy(struct live *live);

/* Returns a view, which the caller destroys, at the first checkpoint at or past each multiple of
 * the interval; and at END, if more than a sliver is left or there has been none. Else NULL. */
struct live_view *live_put(struct live *live, const struct record *record);

/* Right after a checkpoint: later records use `catalog`, and the old one may be destroyed. */
void live_switch_catalog(struct live *live, struct catalog *catalog);

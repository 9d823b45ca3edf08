/* A recording keeps each name and each caller once, but most outputs spell every stack out. These
 * refuse, before anything is written, an output that would be huge for the size of its input. */
#pragma once

#include "analysis/scan/timeline.h"
#include "analysis/summary/profile.h"

/* For outputs that spell out each distinct stack. */
MUST_CHECK struct error *check_profile_volume(const struct profile *profile,
					      const struct recording *recording);
/* For those that spell out the stack of each event. */
MUST_CHECK struct error *check_timeline_volume(const struct timeline *timeline);

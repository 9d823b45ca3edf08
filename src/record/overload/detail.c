#include "record/overload/detail.h"

#include <sys/param.h>

#include "base/units.h"

enum {
	LEVEL_MOST = 10,
	STEP_BITS = 2,
	/* A full ring or two is a hiccup, such as reading a large program's symbols. */
	CROWDED_DRAINS_MOST = 3,
};

static const uint64_t least_raised_ns = 4 * NS_PER_US;
static const uint64_t least_patience_ns = 2 * NS_PER_S, most_patience_ns = 60 * NS_PER_S;

bool detail_update(struct detail *detail, bool ring_was_nearly_full, uint64_t now_ns)
{
	/* A drain of spilled rings can itself take seconds, and those are no calm. */
	if (ring_was_nearly_full) {
		detail->crowded_drains++;
		detail->calm_from_ns = now_ns;
	} else if (now_ns - detail->calm_from_ns >= NS_PER_S) {
		detail->crowded_drains = 0;
	}
	if (detail->crowded_drains >= CROWDED_DRAINS_MOST && detail->level < LEVEL_MOST) {
		detail->crowded_drains = 0;
		detail->level++;
		/* Each retreat makes the next try later, so a steady load settles. */
		detail->patience_ns =
			MIN(detail->patience_ns + least_patience_ns, most_patience_ns);
		return true;
	}
	if (detail->level && now_ns - detail->calm_from_ns >= detail->patience_ns) {
		detail->calm_from_ns = now_ns;
		detail->level--;
		return true;
	}
	return false;
}

/* Rises from the lower of the two settings, and lifts the other when it gets there. */
static uint64_t floor_ns(const struct detail *detail)
{
	uint64_t lower_ns = MIN(detail->asked_threshold_ns, detail->asked_period_ns);

	return detail->level ? MAX(lower_ns, least_raised_ns) << STEP_BITS * detail->level : 0;
}

uint64_t detail_threshold_ns(const struct detail *detail)
{
	return MAX(detail->asked_threshold_ns, floor_ns(detail));
}

uint64_t detail_period_ns(const struct detail *detail)
{
	return MAX(detail->asked_period_ns, floor_ns(detail));
}

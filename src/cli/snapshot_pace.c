#include "cli/snapshot_pace.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/units.h"

static const uint64_t first_pause_ns = 500 * NS_PER_MS;

void snapshot_pace_deinit(struct snapshot_pace *pace)
{
	free(pace->first_cause);
}

void snapshot_pace_add(struct snapshot_pace *pace, char *cause)
{
	if (!pace->first_cause) {
		pace->first_cause = cause;
		return;
	}
	pace->later_count += cause != NULL;
	free(cause);
}

bool snapshot_pace_is_due(const struct snapshot_pace *pace, uint64_t now_ns)
{
	return pace->first_cause && now_ns - pace->written_ns >= pace->pause_ns;
}

char *snapshot_pace_take(struct snapshot_pace *pace, uint64_t now_ns)
{
	AUTO_FREE char *cause = TAKE(pace->first_cause);
	uint64_t later_count = pace->later_count;
	bool was_calm = now_ns - pace->written_ns >= 2 * pace->pause_ns;

	if (!cause)
		return NULL;
	/* After half a window, the buffer still holds what led up to the trigger. */
	pace->pause_ns = MIN(was_calm ? first_pause_ns : 2 * pace->pause_ns, pace->window_ns / 2);
	pace->written_ns = now_ns;
	pace->later_count = 0;
	if (!later_count)
		return TAKE(cause);
	return xasprintf("%s, and at least %s more after it", cause,
			 format_count(later_count).text);
}

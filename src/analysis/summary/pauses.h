/* Stop-the-world pauses, by process, cause and the stack that asked for them. */
#pragma once

#include "analysis/scan/recording.h"

struct pause_group {
	struct pause longest;
	uint64_t count, total_ns;
};

typedef VEC(struct pause_group) pause_group_vec;

/* Of the processes that have a selected thread, by falling time. The caller frees the items. */
pause_group_vec pause_groups_of(const struct recording *recording);

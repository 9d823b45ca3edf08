/* The runtime whose managed frames a process has. */
#pragma once

#include "stacks/process/space_memory.h"

/* Shared with forked children. */
struct managed {
	size_t users;
	enum runtime runtime;
	const struct runtime_reader *reader;
	void *state;
	struct raw_runtime walker;
};

/* NULL if it has none, or none yet. Attaches the reader once the runtime's file is mapped. */
const struct managed *space_managed(struct space *space);

/* Both accept NULL. */
struct managed *managed_share(struct managed *managed);
void managed_release(struct managed *managed);

/* A process's memory for a runtime's reader. Pages are kept, since each read is a call to a helper.
 */
#pragma once

#include "base/map.h"
#include "runtime/reader.h"
#include "stacks/process/space.h"

struct space_memory {
	struct memory memory;
	const struct space *space;
	struct map pages; /* by number */
	bool has_failed;  /* the process is gone, stuck or forbidden */
};

void space_memory_init(struct space_memory *memory, const struct space *space);
void space_memory_deinit(struct space_memory *memory);

/* Reads a process's memory. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "runtime/reader.h"

struct space;

/* Reads the process's memory, in one call to the helper: for many pieces that are known beforehand,
 * see excerpts.h. Gives 0, EFAULT if a page is missing (the others are read), EBUSY if the process
 * is stuck, or another errno. */
int space_read(const struct space *space, uint64_t address, void *bytes, size_t size);
/* Fills SPACE_CODE_BYTES from the process's memory, and says whether it could. */
bool space_read_code(const struct space *space, uint64_t start, bool may_be_cached, uint8_t *bytes);

/* For a runtime's reader. Pages are kept, since each read is a call to a helper. */
struct space_memory {
	struct memory memory;
	const struct space *space;
	struct map pages;          /* by number */
	VEC(uint64_t) unconfirmed; /* the numbers of those that were read since confirm() */
	bool has_failed;           /* the process is gone, stuck or forbidden */
};

void space_memory_init(struct space_memory *memory, const struct space *space);
void space_memory_deinit(struct space_memory *memory);

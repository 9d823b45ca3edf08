/* From addresses to names. Returned strings last until the next call on the same object. */
#pragma once

#include "stacks/process/space.h"

struct location {
	const char *name; /* demangled; when `unnamed`, "module+0xoffset" of the function's start */
	const char *file; /* NULL without debug info */
	uint32_t line;
	const char *module_path, *build_id; /* NULL where there is none */
	uint64_t offset;                    /* in the module's file; the address, for JIT code */
	bool inlined, unnamed, jit;
};

/* At least one: the functions inlined at the address, innermost first, then the real one. */
size_t space_locate(struct space *space, uint64_t address, struct location *locations,
		    size_t capacity);

/* The global variable at an address, as "name" or "name+0x28", or NULL. */
const char *space_name_data(struct space *space, uint64_t address);

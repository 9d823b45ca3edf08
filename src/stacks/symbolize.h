/* From addresses to names. Returned strings last until the next call on the same object. */
#pragma once

#include "stacks/process/space.h"
#include "stacks/symbols/location.h"

struct binary;
struct root;

/* At least one: the functions inlined at the address, innermost first, then the real one. */
size_t space_locate(struct space *space, uint64_t address, struct location *locations,
		    size_t capacity);
/* The same for an offset in a file. The pool gets the strings. */
size_t binary_locate(struct binary *binary, const struct root *root, uint64_t file_offset,
		     struct name_pool *pool, struct location *locations, size_t capacity);

/* The global variable at an address, as "name" or "name+0x28", or NULL. */
const char *space_name_data(struct space *space, uint64_t address);

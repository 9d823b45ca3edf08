/* Names an address in a module, from the best of its symbols, DWARF, Go table and PLT. */
#pragma once

#include "stacks/elf/module.h"
#include "stacks/symbols/location.h"

/* For an offset in the module's file: at least one, innermost first, without the module's own
 * fields. */
size_t module_locate(struct module_file *module, uint64_t file_offset, struct name_pool *pool,
		     struct location *locations, size_t capacity);

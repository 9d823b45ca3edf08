/* Names an address in a module, from the best of its symbols, DWARF, Go table and PLT. */
#pragma once

#include "stacks/elf/module.h"
#include "stacks/symbols/symbolize.h"

/* Owns the strings of the latest answer. A zeroed one is empty. */
struct name_pool {
	VEC(char *) strings;
};

/* Takes the string over and returns it. */
const char *name_pool_keep(struct name_pool *pool, char *string);
void name_pool_clear(struct name_pool *pool);
void name_pool_deinit(struct name_pool *pool);

/* As space_locate(), for an offset in the module's file. */
size_t module_locate(struct module_file *module, const struct root *root, uint64_t file_offset,
		     struct name_pool *pool, struct location *locations, size_t capacity);

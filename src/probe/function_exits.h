/* The instructions by which a function is left.
 *
 * The kernel's return probe replaces the return address, which breaks exceptions, cancellation and
 * coroutines. A probe on each return instruction leaves the stack alone. */
#pragma once

#include "stacks/elf/module.h"
#include "stacks/elf/symbol_table.h"

enum {
	FUNCTION_EXITS_MOST = 32
};

struct function_exit {
	uint64_t file_offset;
	/* 0 for a return instruction. Else only a return probe placed here sees the end, as after a
	 * tail call, and this is the code that may run under it. */
	uint64_t onward;
	uint64_t target, slot; /* of the jump, or where its pointer lies; 0 if not known */
};

struct function_exits {
	struct function_exit items[FUNCTION_EXITS_MOST];
	size_t count;
	bool loops_to_entry; /* so its entry is passed more than once a call */
};

/* Where the code cannot be followed with certainty, the one exit is a return probe at the entry. */
struct function_exits function_exits_find(struct module_file *module,
					  const struct symbol *function);

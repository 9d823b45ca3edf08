/* The stubs through which a module calls others. They have no symbols, and often no CFI. */
#pragma once

#include "stacks/elf/elf_file.h"

struct plt {
	uint64_t address;
	struct bytes code;
	size_t entry_size;
	bool has_header; /* it starts with the stub that calls the dynamic loader */
};

/* The PLT section that holds an address. */
bool plt_find(const struct elf_file *file, uint64_t address, struct plt *plt);

/* What the stub at an address leads to: a symbol's name, which the caller frees, or else the
 * address of the function that picks an implementation. */
struct plt_target {
	char *symbol;
	size_t symbol_index; /* in .dynsym */
	uint64_t resolver;
};

bool plt_target(const struct elf_file *file, uint64_t address, struct plt_target *target);
/* The same by the address of the pointer, which code built with -fno-plt uses directly. */
bool plt_slot_target(const struct elf_file *file, uint64_t slot, struct plt_target *target);

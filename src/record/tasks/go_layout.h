/* Where a Go process keeps its goroutines. Stripping removes the symbols, but not the code that
 * loads the list or the runtime's own description of `struct g`, so both are read from those. It
 * holds from Go 1.17 on. */
#pragma once

#include "stacks/elf/bytes.h"

/* Fills all of `bytes` from untrusted memory, or says no. */
struct go_memory {
	bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
	void *context;
};

enum {
	G_BYTES_MOST = 512
};

/* Offsets in `struct g`, each with 8 bytes inside `size`. */
struct go_layout {
	uint64_t count_address, list_address;
	uint16_t m, saved_sp, saved_pc, saved_self, saved_fp, status, number, switches, start_pc;
	uint16_t size;
	uint16_t current_g; /* in `struct m` */
};

/* `lister` is the entry of runtime.atomicAllG or of a function that begins with it inlined, and
 * `allocator` that of runtime.malg. */
bool go_layout_find(struct go_layout *layout, const struct go_memory *memory, uint64_t lister,
		    uint64_t allocator);

struct goroutine {
	uint64_t number, start_pc;
	uint64_t stack_low, stack_high, sp, pc;
	uint64_t signature; /* changes when it runs, but not when its stack is moved */
	bool is_parked;
};

/* False unless the bytes are those of a goroutine at that address. */
bool goroutine_parse(struct goroutine *goroutine, const struct go_layout *layout, struct bytes g,
		     uint64_t address);

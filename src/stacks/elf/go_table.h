/* Go's own table of functions, lines and frame sizes (.gopclntab), which stripping leaves. */
#pragma once

#include "stacks/elf/elf_file.h"

struct go_table;

bool elf_file_is_go(const struct elf_file *file);

/* Both give NULL without a table of a known version (Go 1.16 and later). The bytes are borrowed. */
struct go_table *go_table_open(const struct elf_file *file);
struct go_table *go_table_parse(struct bytes bytes, uint64_t text_address,
				struct bytes function_data);
void go_table_destroy(struct go_table *table);

/* Where the trees of inlined calls begin, from the runtime's description of the module. */
uint64_t go_function_data_address(struct bytes module, uint32_t magic, uint64_t table_address);

/* The caller frees the strings. */
struct go_location {
	char *function, *file;
	uint32_t line;
};

/* The functions inlined at the address, innermost first, then the real one; or 0. Short of room,
 * the innermost are left out. */
size_t go_table_locate(const struct go_table *table, uint64_t address,
		       struct go_location *locations, size_t capacity);

/* The entry of the function with that name, or 0. */
uint64_t go_table_find_name(const struct go_table *table, const char *name);

enum go_frame_kind {
	GO_FRAME_PLAIN,
	GO_FRAME_OUTERMOST,
	GO_FRAME_NEW_STACK, /* leaves the goroutine for the scheduler, on the system stack */
	GO_FRAME_SWITCHES,  /* makes a call on the system stack */
	GO_FRAME_GROWS,     /* the same, for a function that has yet to build its frame */
	GO_FRAME_CALLBACK,  /* makes a call on the goroutine's stack */
	GO_FRAME_MOVES_SP,  /* so its size cannot be trusted */
	GO_FRAME_FOREIGN,   /* laid out as C does */
	GO_FRAME_CLONE,
	GO_FRAME_INJECTED, /* by a signal handler, between two instructions of its "caller" */
};

struct go_frame {
	enum go_frame_kind kind;
	int64_t size; /* how far sp has moved since the function's entry */
};

bool go_table_frame(const struct go_table *table, uint64_t address, struct go_frame *frame);

/* Inlined functions and source lines, from DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "stacks/elf/debug_files.h"

struct debug_info;

bool debug_info_is_in(const struct elf_file *file);

/* NULL if the file has none that can be used. The file is borrowed. */
struct debug_info *debug_info_open(struct elf_file *file, const struct debug_search *search,
				   const char *module_path);
void debug_info_destroy(struct debug_info *info);

/* From .debug_frame, or NULL. */
Dwarf_CFI *debug_info_cfi(struct debug_info *info);

/* The strings are borrowed, and any may be NULL. */
struct source_frame {
	const char *function; /* mangled, if the language does that */
	const char *file;
	uint32_t line;
};

enum {
	INLINE_DEPTH_LIMIT = 64
};

/* The inlined functions, innermost first, then the real one. 0 if the address is not described. */
size_t debug_info_locate(struct debug_info *info, uint64_t address,
			 struct source_frame frames[INLINE_DEPTH_LIMIT]);

/* Finds the debug file that belongs to a module. Each is checked, by build id or by checksum. */
#pragma once

#include "stacks/elf/elf_file.h"

#define DEBUG_SYSTEM_FOLDER "/usr/lib/debug"

enum debug_place {
	DEBUG_IN_ROOT,   /* a path in the root of the process that uses the module */
	DEBUG_IN_SYSTEM, /* a path in the recorder's DEBUG_SYSTEM_FOLDER, if its root is another */
	DEBUG_OFFERED,   /* a build id, among the files from the user */
	DEBUG_DOWNLOAD,  /* a build id, from debuginfod */
	DEBUG_PLACE_COUNT
};

struct debug_search {
	struct elf_file *(*open)(enum debug_place place, const char *name);
	void (*note)(const char *text);
	uint64_t inflated_size_limit; /* for a module's compressed DWARF */
};

/* All give NULL if there is none. */

/* By build id or .gnu_debuglink, short of a download. */
struct elf_file *debug_file_find(const struct debug_search *search, const struct elf_file *file,
				 const char *path);
struct elf_file *debug_file_by_build_id(const struct debug_search *search, const char *build_id);
struct elf_file *debug_file_at(const struct debug_search *search, enum debug_place place,
			       const char *name, const char *build_id);
/* MiniDebugInfo: a symbol table compressed into .gnu_debugdata. */
struct elf_file *debug_file_embedded(const struct elf_file *file);

/* Finds the debug file that belongs to a module. Each is checked, by build id or by checksum. */
#pragma once

#include "base/map.h"
#include "stacks/elf/elf_file.h"
#include "stacks/process/root.h"

struct debug_search {
	struct map offered;            /* files from the user: debug_search_key() -> path */
	struct debuginfod *debuginfod; /* may be NULL */
	uint64_t inflated_size_limit;  /* for a module's compressed DWARF */
	void (*note)(void *context, const char *text);
	void *context;
};

static inline uint64_t debug_search_key(const char *build_id)
{
	return hash_bytes(0, build_id, strlen(build_id));
}

/* All give NULL if there is none. */

/* By build id or .gnu_debuglink, in the module's root and in ours. */
struct elf_file *debug_file_find(const struct debug_search *search, const struct root *root,
				 const struct elf_file *file, const char *path);
struct elf_file *debug_file_by_build_id(const struct debug_search *search, const struct root *root,
					const char *build_id);
struct elf_file *debug_file_at(const struct root *root, const char *path, const char *build_id);
struct elf_file *debug_file_fetch(const struct debug_search *search, const char *build_id);
/* MiniDebugInfo: a symbol table compressed into .gnu_debugdata. */
struct elf_file *debug_file_embedded(const struct elf_file *file);

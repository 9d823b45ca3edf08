/* Readies a file's DWARF sections for libdw. */
#pragma once

#include "stacks/elf/elf_file.h"

/* Hides those that we never read, and inflates the others into memory that the file owns. False,
 * with nothing inflated, if they would exceed the limit. Once for a file. */
bool debug_sections_prepare(struct elf_file *file, uint64_t inflated_size_limit);
/* The contents of one, once they are prepared. */
struct bytes debug_section(const struct elf_file *file, const char *name);

struct named_section {
	const char *name;
	struct bytes contents;
};

/* A file for libdw that has only these sections. Their contents are borrowed. */
struct elf_file *debug_sections_view(const struct named_section *sections, size_t count);

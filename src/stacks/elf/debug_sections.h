/* Readies a file's DWARF sections for libdw. */
#pragma once

#include "stacks/elf/elf_file.h"

/* Hides those that we never read, and inflates the others into memory that the file owns. False,
 * with nothing inflated, if they would exceed the limit. Once for a file. */
bool debug_sections_prepare(struct elf_file *file, uint64_t inflated_size_limit);

/* The stretches of code that .eh_frame describes, in its own order. Static programs have no index
 * of them, so each look-up reads the section. */
#pragma once

#include "stacks/elf/elf_file.h"

struct cfi_extent {
	uint64_t start, size;
	size_t next_offset; /* in the section; 0 to begin with the first */
};

bool cfi_extent_next(const struct elf_file *file, struct cfi_extent *extent);
bool cfi_extent_find(const struct elf_file *file, uint64_t address, struct cfi_extent *extent);

/* The same by address, for many look-ups. */
struct cfi_index;

struct cfi_index *cfi_index_create(const struct elf_file *file);
void cfi_index_destroy(struct cfi_index *index);
/* Where the stretch that holds the address begins, or the address itself if none does. */
uint64_t cfi_index_start_of(const struct cfi_index *index, uint64_t address);

/* Programs copy their code into huge pages, and put those in its place. That memory has no file, as
 * generated code has none, but it lies where a loaded file has its code, and holds the same. */
#pragma once

#include "stacks/process/layout.h"
#include "stacks/process/space_private.h"

/* The part of a mapping without an ELF file that is such a copy. */
bool moved_code_find(struct space *space, const struct mapping *mapping, struct region *found);

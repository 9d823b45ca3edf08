/* The executable regions of a process. Forked processes share theirs until one of them changes. */
#pragma once

#include "stacks/files/binary.h"

struct region {
	uint64_t start, end;
	struct binary *module; /* NULL for JIT code */
	uint64_t file_base;    /* an address less this is an offset in the file */
	uint64_t bias;         /* an address less this is the module's own */
};

/* NULL is the empty layout. Each region counts as a user of its module. */
struct layout {
	size_t users;
	uint64_t hash; /* of what every address means */
	bool has_jit;
	VEC(struct region) regions; /* sorted, without overlap */
};

struct layout *layout_share(struct layout *layout);
void layout_release(struct layout *layout);

/* The index of the first region that ends after the address, or the count. */
size_t layout_search(const struct layout *layout, uint64_t address);

static inline const struct region *layout_find(const struct layout *layout, uint64_t address)
{
	size_t index = layout_search(layout, address);

	if (!layout || index == layout->regions.count ||
	    address < layout->regions.items[index].start)
		return NULL;
	return &layout->regions.items[index];
}

enum layout_change {
	LAYOUT_UNCHANGED,
	LAYOUT_EXTENDED,
	LAYOUT_REPLACED /* some of its addresses held other code */
};

enum layout_change layout_add(struct layout **layout, const struct region *region);

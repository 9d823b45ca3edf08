#include "stacks/process/moved_code.h"

#include <errno.h>
#include <sys/param.h>

#include "stacks/process/space_memory.h"

enum {
	PAGE = 4096,
	COMPARED_BYTES = 512
};

enum likeness {
	SAME,
	DIFFERENT,
	BLANK, /* mapped, but not filled yet */
	UNREADABLE
};

static enum likeness compare(struct space *space, const struct region *region, uint64_t address,
			     size_t size)
{
	uint8_t live[COMPARED_BYTES] = { 0 };
	int errnum = space_read(space, address, live, size);
	struct bytes file = binary_bytes(region->module, address - region->bias, size);
	size_t filled = 0, differing = 0;

	if (errnum)
		return errnum == EFAULT ? DIFFERENT : UNREADABLE;
	for (size_t i = 0; i < file.size; i++) {
		filled += live[i] != 0;
		differing += live[i] && live[i] != file.data[i];
	}
	if (!filled)
		return BLANK;
	/* Probes and breakpoints change a few. */
	return differing <= filled / 16 ? SAME : DIFFERENT;
}

/* The kernel announces no munmap(), so a library's place may have gone to generated code. */
static bool holds_its_code(struct space *space, const struct region *region, uint64_t start,
			   uint64_t end)
{
	const struct binary *binary = region->module;
	const GElf_Phdr *first = segment_of_type(&binary->segments, PT_LOAD);
	enum likeness likeness = compare(space, region, start, MIN(end - start, COMPARED_BYTES));

	if (likeness == SAME || likeness == DIFFERENT)
		return likeness == SAME;
	return binary->header.e_type == ET_EXEC || segment_of_type(&binary->segments, PT_INTERP) ||
	       (likeness == BLANK &&
		compare(space, region, region->bias + first->p_vaddr, sizeof(GElf_Ehdr)) == SAME);
}

static bool try_binary(struct space *space, const struct mapping *mapping, struct binary *binary,
		       uint64_t bias, struct region *found)
{
	vec_for_each(segment, &binary->segments) {
		uint64_t start = MAX(mapping->start, bias + segment->p_vaddr);
		uint64_t end = MIN(mapping->start + mapping->size,
				   bias + segment->p_vaddr + segment->p_filesz);

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || start >= end)
			continue;
		*found = (struct region){ .start = start / PAGE * PAGE,
					  .end = roundup(end, PAGE),
					  .module = binary,
					  .file_base = bias + segment->p_vaddr - segment->p_offset,
					  .bias = bias };
		if (holds_its_code(space, found, start, end))
			return true;
	}
	return false;
}

/* If all of the code has moved, only the mappings of the file's data tell where it is loaded. */
static bool try_neighbour(struct space *space, const struct mapping *mapping,
			  const struct mapping *neighbour, struct region *found)
{
	struct binary *binary =
		neighbour ? registry_get(&space->spaces->registry, &space->proc, neighbour) : NULL;

	if (!binary)
		return false;

	uint64_t offset = neighbour->file_offset - binary->file_start;

	vec_for_each(segment, &binary->segments)
		if (segment->p_type == PT_LOAD && segment->p_offset < offset + PAGE &&
		    segment->p_offset + segment->p_filesz > offset &&
		    try_binary(space, mapping, binary,
			       neighbour->start - offset + segment->p_offset - segment->p_vaddr,
			       found))
			return true;
	return false;
}

bool moved_code_find(struct space *space, const struct mapping *mapping, struct region *found)
{
	const struct layout *layout = space->layout;

	/* Those that it overlaps or touches. */
	for (size_t i = layout_search(layout, mapping->start - 1);
	     layout && i < layout->regions.count &&
	     layout->regions.items[i].start <= mapping->start + mapping->size;
	     i++) {
		const struct region *known = &layout->regions.items[i];

		if (known->module && try_binary(space, mapping, known->module, known->bias, found))
			return true;
	}
	return try_neighbour(space, mapping, mapping->before, found) ||
	       try_neighbour(space, mapping, mapping->after, found);
}

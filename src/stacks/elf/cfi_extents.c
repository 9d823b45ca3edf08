#include "stacks/elf/cfi_extents.h"

/* An entry is its length, 0 if it is a CIE, and then the code's start and size. Compilers give
 * those in 4 bytes each, with the start relative to its own place. */
static bool advance(const struct elf_file *file, const GElf_Shdr *section,
		    struct cfi_extent *extent)
{
	struct bytes entries = bytes_slice(file->image, section->sh_offset, section->sh_size);

	for (size_t at = extent->next_offset, length; (length = bytes_number(entries, at, 4));
	     at += 4 + length) {
		if (!bytes_number(entries, at + 4, 4))
			continue;
		extent->start =
			section->sh_addr + at + 8 + (int32_t)bytes_number(entries, at + 8, 4);
		extent->size = bytes_number(entries, at + 12, 4);
		extent->next_offset = at + 4 + length;
		return true;
	}
	return false;
}

bool cfi_extent_next(const struct elf_file *file, struct cfi_extent *extent)
{
	GElf_Shdr section;

	return elf_file_section(file, ".eh_frame", &section) && advance(file, &section, extent);
}

bool cfi_extent_find(const struct elf_file *file, uint64_t address, struct cfi_extent *extent)
{
	GElf_Shdr section;

	*extent = (struct cfi_extent){ 0 };
	if (!elf_file_section(file, ".eh_frame", &section))
		return false;
	while (advance(file, &section, extent))
		if (address - extent->start < extent->size)
			return true;
	return false;
}

struct indexed_extent {
	uint64_t start, size;
};

struct cfi_index {
	VEC(struct indexed_extent) extents;
};

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct indexed_extent *)a)->start,
		       ((const struct indexed_extent *)b)->start);
}

struct cfi_index *cfi_index_create(const struct elf_file *file)
{
	struct cfi_index *index = xcalloc(1, sizeof(*index));
	struct cfi_extent extent = { 0 };
	GElf_Shdr section;

	if (!elf_file_section(file, ".eh_frame", &section))
		return index;
	while (advance(file, &section, &extent))
		if (extent.size)
			vec_push(&index->extents,
				 (struct indexed_extent){ extent.start, extent.size });
	vec_sort(&index->extents, compare_starts);
	return index;
}

void cfi_index_destroy(struct cfi_index *index)
{
	if (!index)
		return;
	vec_deinit(&index->extents);
	free(index);
}

uint64_t cfi_index_start_of(const struct cfi_index *index, uint64_t address)
{
	size_t above = FIRST_WHERE(extent, &index->extents, extent->start > address);

	if (!above)
		return address;

	const struct indexed_extent *below = &index->extents.items[above - 1];

	return address - below->start < below->size ? below->start : address;
}

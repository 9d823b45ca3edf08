#include "stacks/unwind/cfi_extents.h"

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

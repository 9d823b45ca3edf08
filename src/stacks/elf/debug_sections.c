#include "stacks/elf/debug_sections.h"

#include <libdeflate.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum {
	SECTION_ALIGNMENT = 16,
	VIEW_NAME_SIZE = 32,
	HUGE_PAGE_SIZE = 2 << 20
};

static bool describes_only_data(const char *name)
{
	static const char *const unused[] = { "debug_loc", "debug_mac", "debug_pub" };

	for (size_t i = 0; i < ARRAY_SIZE(unused); i++)
		if (strstr(name, unused[i]))
			return true;
	return false;
}

/* libdw inflates every section that it knows, so those that we never read lose their names.
 * Returns the inflated size of the others. */
static uint64_t hide_unused_sections(struct elf_file *file)
{
	uint64_t inflated = 0;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		GElf_Chdr compression;
		uint64_t size = 0;

		if (!gelf_getshdr(section, &header))
			continue;

		const char *name = elf_file_section_name(file, &header);

		if (describes_only_data(name)) {
			header.sh_name = 0;
			gelf_update_shdr(section, &header);
		} else if (gelf_getchdr(section, &compression)) {
			size = compression.ch_size;
		} else if (strncmp(name, ".zdebug", strlen(".zdebug")) == 0) {
			size = __builtin_bswap64(
				bytes_number(file->image, header.sh_offset + 4, 8));
		}
		if (__builtin_add_overflow(inflated, size, &inflated))
			return UINT64_MAX;
	}
	return inflated;
}

/* The zlib stream of a compressed DWARF section, or nothing. */
static struct bytes stream_of(const struct elf_file *file, Elf_Scn *section,
			      uint64_t *inflated_size)
{
	GElf_Shdr header;
	GElf_Chdr compression;

	if (!gelf_getshdr(section, &header) ||
	    strncmp(elf_file_section_name(file, &header), ".debug_", strlen(".debug_")) != 0 ||
	    !gelf_getchdr(section, &compression) || compression.ch_type != ELFCOMPRESS_ZLIB)
		return (struct bytes){ 0 };
	*inflated_size = compression.ch_size;
	return bytes_from(bytes_slice(file->image, header.sh_offset, header.sh_size),
			  gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT));
}

static void replace_contents(Elf_Scn *section, void *contents, size_t size)
{
	Elf_Data *views[] = { elf_rawdata(section, NULL), elf_getdata(section, NULL) };
	GElf_Shdr header;

	if (!views[0] || !views[1] || !gelf_getshdr(section, &header))
		return;
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	if (!gelf_update_shdr(section, &header))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		views[i]->d_buf = contents;
		views[i]->d_size = size;
		views[i]->d_type = ELF_T_BYTE;
	}
}

/* Faulting in small pages would take a third as long as the inflating. */
static void *allocate(size_t size)
{
	void *memory;

	if (posix_memalign(&memory, size < HUGE_PAGE_SIZE ? SECTION_ALIGNMENT : HUGE_PAGE_SIZE,
			   size))
		return NULL;
	if (size >= HUGE_PAGE_SIZE)
		madvise(memory, size - size % HUGE_PAGE_SIZE, MADV_HUGEPAGE);
	return memory;
}

/* Of a mapped file. Else the compressed pages and the inflated ones would add up. */
static void release_pages(struct bytes bytes)
{
	size_t page = sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)bytes.data % page;

	bytes = bytes_from(bytes, skipped);
	madvise((void *)bytes.data, bytes.size - bytes.size % page, MADV_DONTNEED);
}

/* libdeflate is about three times as fast as the zlib of libelf, which gets what is left here:
 * other methods, the old .zdebug sections and damaged streams. */
static void inflate_sections(struct elf_file *file)
{
	size_t total = 0, used = 0;
	uint64_t size;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (stream_of(file, section, &size).size)
			total += roundup(size, SECTION_ALIGNMENT);
	if (!total || !(file->inflated = allocate(total)))
		return;

	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();

	for (Elf_Scn *section = NULL; inflater && (section = elf_nextscn(file->elf, section));) {
		struct bytes stream = stream_of(file, section, &size);
		char *contents = (char *)file->inflated + used;

		/* The sizes are read from the file, which may be written meanwhile. */
		if (!stream.size || size > total - used)
			continue;
		used += roundup(size, SECTION_ALIGNMENT);
		if (libdeflate_zlib_decompress(inflater, stream.data, stream.size, contents, size,
					       NULL) == LIBDEFLATE_SUCCESS)
			replace_contents(section, contents, size);
		if (!file->owned_image)
			release_pages(stream);
	}
	libdeflate_free_decompressor(inflater);
}

bool debug_sections_prepare(struct elf_file *file, uint64_t inflated_size_limit)
{
	if (hide_unused_sections(file) > inflated_size_limit)
		return false;
	inflate_sections(file);
	return true;
}

struct bytes debug_section(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, name, &header);

	if (section && (header.sh_flags & SHF_COMPRESSED))
		elf_compress(section, 0, 0);

	const Elf_Data *data = elf_getdata(section, NULL);

	return data && data->d_buf ? (struct bytes){ data->d_buf, data->d_size }
				   : (struct bytes){ 0 };
}

struct elf_file *debug_sections_view(const struct named_section *sections, size_t count)
{
	size_t names = sizeof(Elf64_Ehdr) + (count + 2) * sizeof(Elf64_Shdr), used = 1;
	size_t size = names + (count + 1) * VIEW_NAME_SIZE;
	Elf64_Ehdr *image = xcalloc(1, size);
	Elf64_Shdr *headers = (Elf64_Shdr *)(image + 1);

	*image = (Elf64_Ehdr){ .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
					    ELFDATA2LSB, EV_CURRENT },
			       .e_version = EV_CURRENT,
			       .e_shoff = sizeof(*image),
			       .e_shentsize = sizeof(*headers),
			       .e_shnum = count + 2,
			       .e_shstrndx = count + 1 };
	/* Each has one byte for now. */
	for (size_t i = 0; i < count; i++) {
		headers[i + 1] =
			(Elf64_Shdr){ .sh_name = used, .sh_type = SHT_PROGBITS, .sh_size = 1 };
		used += snprintf((char *)image + names + used, VIEW_NAME_SIZE, "%s",
				 sections[i].name) +
			1;
	}
	headers[count + 1] =
		(Elf64_Shdr){ .sh_type = SHT_STRTAB, .sh_offset = names, .sh_size = used };

	struct elf_file *view = elf_file_adopt(image, size);

	for (size_t i = 0; i < count; i++)
		replace_contents(elf_getscn(view->elf, i + 1), (void *)sections[i].contents.data,
				 sections[i].contents.size);
	return view;
}

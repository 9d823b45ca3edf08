#include "stacks/elf/elf_file.h"

#include <dwarf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "stacks/elf/machine.h"

enum {
	NOTES_SIZE_LIMIT = 64 * 1024,
	FINGERPRINT_SIZE = 1024,
	SECTION_NAME_LENGTH_LIMIT = 64
};

struct bytes build_id_in_notes(struct bytes notes)
{
	notes = bytes_slice(notes, 0, NOTES_SIZE_LIMIT);
	while (notes.size >= sizeof(Elf64_Nhdr)) {
		uint64_t name_size = bytes_number(notes, 0, 4), size = bytes_number(notes, 4, 4);
		uint64_t contents = sizeof(Elf64_Nhdr) + roundup(name_size, 4);

		if (bytes_number(notes, 8, 4) == NT_GNU_BUILD_ID && size <= BUILD_ID_SIZE_LIMIT &&
		    BYTES_MATCH(notes, sizeof(Elf64_Nhdr), "GNU\0"))
			return bytes_slice(notes, contents, size);
		notes = bytes_from(notes, contents + roundup(size, 4));
	}
	return (struct bytes){ 0 };
}

void build_id_format(struct bytes id, char text[BUILD_ID_TEXT_SIZE])
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < id.size && i < BUILD_ID_SIZE_LIMIT; i++) {
		*text++ = digits[id.data[i] >> 4];
		*text++ = digits[id.data[i] & 15];
	}
	*text = '\0';
}

bool is_build_id(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return length > 2 && length < BUILD_ID_TEXT_SIZE && !text[length];
}

static struct bytes find_build_id(const struct elf_file *file)
{
	struct bytes id = build_id_in_notes(elf_file_section_bytes(file, ".note.gnu.build-id"));

	vec_for_each(segment, &file->segments)
		if (!id.size && segment->p_type == PT_NOTE)
			id = build_id_in_notes(
				bytes_slice(file->image, segment->p_offset, segment->p_filesz));
	return id;
}

/* A stripped copy has the same build id, but another header. */
static uint64_t fingerprint_of(const struct elf_file *file)
{
	struct bytes id = file->build_id_bytes;

	if (!id.size)
		return hash_bytes(0, file->image.data, MIN(file->image.size, FINGERPRINT_SIZE));
	return hash_bytes(hash_bytes(0, file->image.data, sizeof(Elf64_Ehdr)), id.data, id.size);
}

static uint64_t section_key(const char *name)
{
	return hash_bytes(0, name, strnlen(name, SECTION_NAME_LENGTH_LIMIT));
}

static void index_sections(struct elf_file *file)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;

		uint64_t key = section_key(elf_file_section_name(file, &header));

		if (!map_get_pointer(&file->sections, key))
			map_put_pointer(&file->sections, key, section);
	}
}

/* libelf allocates for every section up front, so a count beyond the header's 16 bits, which no
 * linked program has, could exhaust memory. */
static bool is_acceptable(struct bytes start)
{
	bool wide = bytes_number(start, EI_CLASS, 1) == ELFCLASS64;
	uint64_t table = wide ? bytes_number(start, offsetof(Elf64_Ehdr, e_shoff), 8)
			      : bytes_number(start, offsetof(Elf32_Ehdr, e_shoff), 4);
	uint64_t count = bytes_number(
		start, wide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum), 2);

	return start.size >= sizeof(Elf64_Ehdr) && BYTES_MATCH(start, 0, ELFMAG) &&
	       start.data[EI_DATA] == ELFDATA2LSB && (count || !table);
}

static struct elf_file *read_headers(struct elf_file *file)
{
	if (!file->image.data || !gelf_getehdr(file->elf, &file->header)) {
		elf_file_close(file);
		return NULL;
	}
	for (int i = 0; i < MIN(file->header.e_phnum, SEGMENT_LIMIT); i++) {
		GElf_Phdr segment;

		if (gelf_getphdr(file->elf, i, &segment))
			vec_push(&file->segments, segment);
	}
	index_sections(file);
	file->build_id_bytes = find_build_id(file);
	build_id_format(file->build_id_bytes, file->build_id);
	file->fingerprint = fingerprint_of(file);
	return file;
}

struct elf_file *elf_file_open(int fd)
{
	uint8_t start[sizeof(Elf64_Ehdr)];
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || pread(fd, start, sizeof(start), 0) != sizeof(start) ||
	    !is_acceptable((struct bytes){ start, sizeof(start) }))
		return NULL;

	struct elf_file *file = xcalloc(1, sizeof(*file));

	file->status = status;
	elf_version(EV_CURRENT);
	file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (file->elf) {
		file->image.data = (const uint8_t *)elf_rawfile(file->elf, &file->image.size);
		elf_cntl(file->elf, ELF_C_FDDONE);
	}
	return read_headers(file);
}

static struct elf_file *open_image(void *image, size_t size, bool is_mapped)
{
	struct elf_file *file = xcalloc(1, sizeof(*file));
	struct bytes bytes = { image, size };

	file->owned_image = image;
	file->mapped_size = is_mapped ? size : 0;
	elf_version(EV_CURRENT);
	if (is_acceptable(bytes))
		file->elf = elf_memory(image, size);
	if (file->elf)
		file->image = bytes;
	return read_headers(file);
}

struct elf_file *elf_file_adopt(void *image, size_t size)
{
	return open_image(image, size, false);
}

struct elf_file *elf_file_open_member(int fd, uint64_t start)
{
	struct stat status;

	if (fstat(fd, &status) || (uint64_t)status.st_size <= start)
		return NULL;

	/* libelf takes memory for its own, and may write to it. */
	void *image = mmap(NULL, status.st_size - start, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_NORESERVE, fd, (off_t)start);

	return image == MAP_FAILED ? NULL : open_image(image, status.st_size - start, true);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	vec_deinit(&file->segments);
	map_deinit(&file->sections);
	if (file->mapped_size)
		munmap(file->owned_image, file->mapped_size);
	else
		free(file->owned_image);
	free(file->inflated);
	free(file);
}

void elf_file_close_pointee(struct elf_file **file)
{
	elf_file_close(*file);
}

bool elf_file_intact(const struct elf_file *file)
{
	return file && (file->owned_image || fingerprint_of(file) == file->fingerprint);
}

bool elf_file_is_native(const struct elf_file *file)
{
	return file->header.e_machine == ARCH_MACHINE &&
	       file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

void elf_file_release_pages(const struct elf_file *file)
{
	if (file && !file->owned_image)
		madvise((void *)file->image.data, file->image.size, MADV_DONTNEED);
}

const GElf_Phdr *segment_of_type(const segment_vec *segments, uint32_t type)
{
	vec_for_each(segment, segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

const GElf_Phdr *segment_at(const segment_vec *segments, uint64_t address)
{
	vec_for_each(segment, segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
			return segment;
	return NULL;
}

struct bytes elf_file_bytes_at(const struct elf_file *file, uint64_t address)
{
	const GElf_Phdr *segment = elf_file_segment_at(file, address);

	if (!segment)
		return (struct bytes){ 0 };
	return bytes_from(bytes_slice(file->image, segment->p_offset, segment->p_filesz),
			  address - segment->p_vaddr);
}

bool elf_file_code_address(const struct elf_file *file, uint64_t file_offset, uint64_t *address)
{
	uint64_t previous_end = 0;

	vec_for_each(segment, &file->segments) {
		if (segment->p_type != PT_LOAD)
			continue;

		uint64_t start = segment->p_offset;

		/* objcopy empties the segments of a debug file. The linker had put each at the
		 * first free offset that agrees with its address. */
		if (segment->p_filesz < segment->p_memsz && segment->p_align)
			start = previous_end + (segment->p_vaddr - previous_end) % segment->p_align;
		if ((segment->p_flags & PF_X) && file_offset - start < segment->p_memsz) {
			*address = segment->p_vaddr + file_offset - start;
			return true;
		}
		previous_end = start + segment->p_memsz;
	}
	return false;
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
	const char *name = elf_strptr(file->elf, file->header.e_shstrndx, header->sh_name);

	return name ? name : "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = map_get_pointer(&file->sections, section_key(name));

	return section && gelf_getshdr(section, header) ? section : NULL;
}

struct bytes elf_file_section_bytes(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	if (!elf_file_section(file, name, &header))
		return (struct bytes){ 0 };
	return bytes_slice(file->image, header.sh_offset, header.sh_size);
}

struct bytes elf_file_linked_bytes(const struct elf_file *file, const GElf_Shdr *header)
{
	GElf_Shdr linked;

	if (!gelf_getshdr(elf_getscn(file->elf, header->sh_link), &linked) ||
	    linked.sh_type == SHT_NOBITS)
		return (struct bytes){ 0 };
	return bytes_slice(file->image, linked.sh_offset, linked.sh_size);
}

static bool find_dynamic(const struct elf_file *file, int64_t tag, size_t index, uint64_t *value)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
	size_t width = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;

	if (!segment)
		return false;

	struct bytes entries = bytes_slice(file->image, segment->p_offset, segment->p_filesz);

	for (size_t at = 0; bytes_number(entries, at, width) != DT_NULL; at += 2 * width) {
		if (bytes_number(entries, at, width) == (uint64_t)tag && index-- == 0) {
			*value = bytes_number(entries, at + width, width);
			return true;
		}
	}
	return false;
}

struct bytes elf_file_dynamic_string(const struct elf_file *file, int64_t tag, size_t index)
{
	uint64_t strings, offset;

	if (!find_dynamic(file, DT_STRTAB, 0, &strings) || !find_dynamic(file, tag, index, &offset))
		return (struct bytes){ 0 };
	return bytes_from(elf_file_bytes_at(file, strings), offset);
}

uint64_t elf_file_next_function(const struct elf_file *file, uint64_t address)
{
	static const uint8_t usual_encodings[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4,
						   DW_EH_PE_udata4,
						   DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);

	if (!segment)
		return UINT64_MAX;

	struct bytes index = bytes_slice(file->image, segment->p_offset, segment->p_filesz);
	struct bytes table = bytes_from(index, 12);
	uint64_t next = UINT64_MAX;

	if (!bytes_match(index, 0, usual_encodings, sizeof(usual_encodings)))
		return UINT64_MAX;
	for (size_t low = 0, high = MIN(bytes_number(index, 8, 4), table.size / 8); low < high;) {
		size_t middle = low + (high - low) / 2;
		uint64_t start = segment->p_vaddr + (int32_t)bytes_number(table, 8 * middle, 4);

		if (start > address) {
			next = start;
			high = middle;
		} else {
			low = middle + 1;
		}
	}
	return next;
}

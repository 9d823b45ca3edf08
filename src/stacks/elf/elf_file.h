/* An untrusted ELF file, mapped, so that it holds no descriptor and outlives its path. Only the
 * parser reads one: if the file is truncated meanwhile, SIGBUS ends that process.
 * An "address" is one of the file's own, as it was linked. */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/vec.h"
#include "stacks/elf/bytes.h"

enum {
	SEGMENT_LIMIT = 256,
	BUILD_ID_SIZE_LIMIT = 64,
	BUILD_ID_TEXT_SIZE = 2 * BUILD_ID_SIZE_LIMIT + 1
};

typedef VEC(GElf_Phdr) segment_vec;

struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	struct bytes image;
	segment_vec segments;
	char build_id[BUILD_ID_TEXT_SIZE]; /* hex, or "" */
	struct stat status;

	struct map sections; /* by a hash of the name */
	struct bytes build_id_bytes;
	uint64_t fingerprint;
	void *owned_image;
	size_t mapped_size; /* if that is a mapping, and not from malloc */
	void *inflated;     /* the contents of compressed sections */
};

/* Both give NULL unless it is a little-endian ELF file. The descriptor stays the caller's; the
 * memory, from malloc, does not. */
struct elf_file *elf_file_open(int fd);
struct elf_file *elf_file_adopt(void *image, size_t size);
/* One that begins at a page boundary inside another file. */
struct elf_file *elf_file_open_member(int fd, uint64_t start);
void elf_file_close(struct elf_file *file);
void elf_file_close_pointee(struct elf_file **file);
#define AUTO_CLOSE_ELF CLEANUP(elf_file_close_pointee)

/* False for NULL, and once the file was written over: it must not be read then. */
bool elf_file_intact(const struct elf_file *file);
/* Whether its code is for the machine that we run on. */
bool elf_file_is_native(const struct elf_file *file);
/* Takes the pages read so far out of our resident memory. */
void elf_file_release_pages(const struct elf_file *file);

const GElf_Phdr *segment_of_type(const segment_vec *segments, uint32_t type);
const GElf_Phdr *segment_at(const segment_vec *segments, uint64_t address);
#define elf_file_segment(file, type) segment_of_type(&(file)->segments, type)
#define elf_file_segment_at(file, address) segment_at(&(file)->segments, address)
/* From an address to the end of its segment's contents. */
struct bytes elf_file_bytes_at(const struct elf_file *file, uint64_t address);
/* Works on a debug file too, for offsets in the file that it was split from. */
bool elf_file_code_address(const struct elf_file *file, uint64_t file_offset, uint64_t *address);

/* These skip sections without contents, as most are in a debug file. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
struct bytes elf_file_section_bytes(const struct elf_file *file, const char *name);
struct bytes elf_file_linked_bytes(const struct elf_file *file, const GElf_Shdr *header);
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);

/* The string of the index-th entry with this tag in the dynamic section, and what follows it. */
struct bytes elf_file_dynamic_string(const struct elf_file *file, int64_t tag, size_t index);
/* The first address past this one where .eh_frame_hdr lists a function, or UINT64_MAX. */
uint64_t elf_file_next_function(const struct elf_file *file, uint64_t address);

/* The GNU build id among ELF notes, or nothing. */
struct bytes build_id_in_notes(struct bytes notes);
bool is_build_id(const char *text);
void build_id_format(struct bytes id, char text[BUILD_ID_TEXT_SIZE]);

#include "stacks/elf/plt.h"

bool plt_find(const struct elf_file *file, uint64_t address, struct plt *plt)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		GElf_Shdr header;

		if (!elf_file_section(file, names[i], &header) ||
		    address - header.sh_addr >= header.sh_size)
			continue;
		plt->address = header.sh_addr;
		plt->code = bytes_slice(file->image, header.sh_offset, header.sh_size);
		plt->has_header = i == 0 && elf_file_segment(file, PT_DYNAMIC);
		/* Short x86 entries are a 6-byte jump and a 2-byte nop. */
		plt->entry_size = BYTES_MATCH(plt->code, 6, "\x66\x90") ? 8 : 16;
		return true;
	}
	return false;
}

/* jmp *SLOT(%rip), after an optional endbr64 and bnd prefix */
static uint64_t x86_64_slot(const struct plt *plt, uint64_t offset)
{
	uint64_t at = offset - offset % plt->entry_size;

	at += BYTES_MATCH(plt->code, at, "\xf3\x0f\x1e\xfa") ? 4 : 0;
	at += BYTES_MATCH(plt->code, at, "\xf2");
	if (!BYTES_MATCH(plt->code, at, "\xff\x25"))
		return 0;
	return plt->address + at + 6 + (int32_t)bytes_number(plt->code, at + 2, 4);
}

/* adrp x16, PAGE; ldr x17, [x16, #SLOT]; ...; br x17 */
static uint64_t arm64_slot(const struct plt *plt, uint64_t offset)
{
	for (uint64_t back = 0; back <= 16; back += 4) {
		uint64_t at = (offset & ~3ULL) - back;
		uint64_t adrp = bytes_number(plt->code, at, 4);

		if ((adrp & 0x9f00001f) != 0x90000010)
			continue;

		uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);

		pages -= (pages & 1 << 20) << 1;
		return ((plt->address + at) & ~0xfffULL) + (pages << 12) +
		       8 * (bytes_number(plt->code, at + 4, 4) >> 10 & 0xfff);
	}
	return 0;
}

static char *symbol_name(const struct elf_file *file, const GElf_Shdr *relocations, size_t index)
{
	struct bytes symbols = elf_file_linked_bytes(file, relocations);
	GElf_Shdr table;

	if (!gelf_getshdr(elf_getscn(file->elf, relocations->sh_link), &table))
		return NULL;
	return bytes_string(elf_file_linked_bytes(file, &table),
			    bytes_number(symbols, index * sizeof(Elf64_Sym), 4));
}

static bool find_relocation(const struct elf_file *file, const char *section, uint64_t slot,
			    struct plt_target *target)
{
	GElf_Shdr header;
	Elf64_Rela entry;

	if (!elf_file_section(file, section, &header))
		return false;
	for (struct bytes rest = bytes_slice(file->image, header.sh_offset, header.sh_size);
	     rest.size >= sizeof(entry); rest = bytes_from(rest, sizeof(entry))) {
		memcpy(&entry, rest.data, sizeof(entry));
		if (!entry.r_offset)
			break; /* a hole in the file, which may be endless */
		if (entry.r_offset != slot)
			continue;
		*target = (struct plt_target){ .symbol_index = ELF64_R_SYM(entry.r_info),
					       .resolver = entry.r_addend };
		if (target->symbol_index)
			target->symbol = symbol_name(file, &header, target->symbol_index);
		return true;
	}
	return false;
}

bool plt_slot_target(const struct elf_file *file, uint64_t slot, struct plt_target *target)
{
	return slot && (find_relocation(file, ".rela.plt", slot, target) ||
			find_relocation(file, ".rela.dyn", slot, target));
}

bool plt_target(const struct elf_file *file, uint64_t address, struct plt_target *target)
{
	struct plt plt;
	uint64_t slot = 0;

	if (file->header.e_ident[EI_CLASS] != ELFCLASS64 || !plt_find(file, address, &plt))
		return false;
	if (file->header.e_machine == EM_X86_64)
		slot = x86_64_slot(&plt, address - plt.address);
	else if (file->header.e_machine == EM_AARCH64)
		slot = arm64_slot(&plt, address - plt.address);
	return plt_slot_target(file, slot, target);
}

#include "stacks/elf/split_dwarf.h"

#include <dwarf.h>

#include "stacks/elf/debug_sections.h"

/* The sections that make a unit readable by itself. */
static const struct part {
	const char *name;
	unsigned int column;   /* in a package's index */
	unsigned int bases[2]; /* for those of the skeletons' file: where the unit's share starts */
} parts[] = {
	{ ".debug_info", .column = DW_SECT_INFO },
	{ ".debug_abbrev", .column = DW_SECT_ABBREV },
	{ ".debug_str_offsets", .column = DW_SECT_STR_OFFSETS },
	{ ".debug_rnglists", .column = DW_SECT_RNGLISTS },
	{ ".debug_str", .column = 0 },
	{ ".debug_addr", .bases = { DW_AT_addr_base, DW_AT_GNU_addr_base } },
	{ ".debug_ranges", .bases = { DW_AT_GNU_ranges_base, DW_AT_GNU_ranges_base } },
};

static Dwarf_Attribute *either_attribute(Dwarf_Die *entry, const unsigned int names[2],
					 Dwarf_Attribute *attribute)
{
	return dwarf_attr(entry, names[0], attribute) ?: dwarf_attr(entry, names[1], attribute);
}

/* A package's index has a hash table of ids, one of rows, then the rows of offsets below a heading,
 * and those of sizes. */
static struct bytes share_of(struct bytes index, uint64_t id, unsigned int column,
			     struct bytes section)
{
	uint64_t columns = bytes_number(index, 4, 4), rows = bytes_number(index, 8, 4);
	uint64_t slots = bytes_number(index, 12, 4), heading = 16 + 12 * slots, row = 0;

	if (heading + 4 * columns > index.size)
		return (struct bytes){ 0 };
	for (uint64_t slot = 0; slot < slots && !row; slot++)
		if (bytes_number(index, 16 + 8 * slot, 8) == id)
			row = bytes_number(index, 16 + 8 * slots + 4 * slot, 4);
	for (uint64_t i = 0; i < columns && row; i++) {
		uint64_t cell = heading + 4 * (row * columns + i);

		if (bytes_number(index, heading + 4 * i, 4) == column)
			return bytes_slice(section, bytes_number(index, cell, 4),
					   bytes_number(index, cell + 4 * rows * columns, 4));
	}
	return (struct bytes){ 0 };
}

static struct bytes bytes_of_part(const struct split_files *files, Dwarf_Die *skeleton, uint64_t id,
				  const struct elf_file *file, const struct part *part)
{
	Dwarf_Attribute attribute;
	Dwarf_Word base = 0;

	if (part->bases[0]) {
		dwarf_formudata(either_attribute(skeleton, part->bases, &attribute), &base);
		return bytes_from(debug_section(files->skeletons, part->name), base);
	}

	AUTO_FREE char *name = xasprintf("%s.dwo", part->name);
	struct bytes index = debug_section(file, ".debug_cu_index");
	struct bytes section = debug_section(file, name);

	return index.size && part->column ? share_of(index, id, part->column, section) : section;
}

static bool open_in(const struct split_files *files, Dwarf_Die *skeleton, uint64_t id,
		    const struct elf_file *file, struct split_unit *unit)
{
	struct named_section sections[ARRAY_SIZE(parts)];
	uint64_t found_id;

	if (!file)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		sections[i] =
			(struct named_section){ parts[i].name, bytes_of_part(files, skeleton, id,
									     file, &parts[i]) };
	unit->view = debug_sections_view(sections, ARRAY_SIZE(sections));
	unit->dwarf = dwarf_begin_elf(unit->view->elf, DWARF_C_READ, NULL);
	for (Dwarf_CU *next = NULL;
	     !dwarf_get_units(unit->dwarf, next, &next, NULL, NULL, NULL, NULL);)
		if (!dwarf_cu_info(next, NULL, NULL, &unit->entry, NULL, &found_id, NULL, NULL) &&
		    found_id == id)
			return true;
	return false;
}

static struct elf_file *open_prepared(const struct debug_search *search, const char *path)
{
	AUTO_CLOSE_ELF struct elf_file *file = search->open(DEBUG_IN_ROOT, path);

	return file && debug_sections_prepare(file, search->inflated_size_limit) ? TAKE(file)
										 : NULL;
}

bool split_unit_open(struct split_files *files, Dwarf_Die *skeleton, struct split_unit *unit)
{
	static const unsigned int names[] = { DW_AT_dwo_name, DW_AT_GNU_dwo_name };
	Dwarf_Attribute attribute;
	const char *name = dwarf_formstring(either_attribute(skeleton, names, &attribute));
	const char *built_in = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
	const char *path = files->module_path;
	int folder_length = (int)(basename(path) - path);
	uint64_t id;

	if (!name || dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL))
		return false;

	AUTO_FREE char *package = xasprintf("%s.dwp", path);
	AUTO_FREE char *as_built = xasprintf("%s/%s", *name == '/' ? "" : built_in ?: "", name);
	AUTO_FREE char *moved = xasprintf("%.*s%s", folder_length, path, name);
	AUTO_FREE char *beside = xasprintf("%.*s%s", folder_length, path, basename(name));
	const char *places[] = { as_built, moved, beside };

	if (!files->sought_package)
		files->package = open_prepared(files->search, package);
	files->sought_package = true;
	if (open_in(files, skeleton, id, files->package, unit))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		split_unit_deinit(unit);
		unit->own_file = open_prepared(files->search, places[i]);
		if (open_in(files, skeleton, id, unit->own_file, unit))
			return true;
	}
	return false;
}

void split_unit_deinit(struct split_unit *unit)
{
	dwarf_end(unit->dwarf);
	elf_file_close(unit->view);
	elf_file_close(unit->own_file);
	*unit = (struct split_unit){ 0 };
}

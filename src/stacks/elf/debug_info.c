#include "stacks/elf/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "base/map.h"
#include "base/units.h"
#include "stacks/elf/debug_sections.h"
#include "stacks/elf/split_dwarf.h"

enum {
	NESTING_LIMIT = 128,
	OVERLAP_LIMIT = 8
};

struct range {
	uint64_t start, end;
	Dwarf_Off entry;
};

typedef VEC(struct range) range_vec;

/* In an entry's list of ranges. A zeroed one is at the start. */
struct range_place {
	ptrdiff_t next;
	Dwarf_Addr base;
};

struct unit {
	struct split_unit split; /* zeroed unless the functions are described there */
	Dwarf_Addr base;         /* of ranges, where libdw cannot know it */
	range_vec functions;
};

/* libdw's own look-up needs .debug_aranges, which clang and Go leave out, and walks a whole unit
 * for each address. So units, and then each unit's functions, are indexed on first use. */
struct debug_info {
	const struct elf_file *file;
	Dwarf *dwarf;
	struct elf_file *shared_file; /* what dwz moved out of several debug files */
	Dwarf *shared_dwarf;
	bool only_cfi;
	struct split_files split_files;
	enum {
		UNITS_UNKNOWN,
		UNITS_LISTED, /* by .debug_aranges */
		UNITS_ALL
	} units_known;
	range_vec units;
	struct map indexed; /* a unit's offset -> struct unit */
};

bool debug_info_is_in(const struct elf_file *file)
{
	GElf_Shdr header;

	return elf_file_section(file, ".debug_info", &header) ||
	       elf_file_section(file, ".zdebug_info", &header);
}

static Dwarf *begin_dwarf(struct elf_file *file, const struct debug_search *search,
			  const char *module_path)
{
	if (debug_sections_prepare(file, search->inflated_size_limit))
		return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);

	AUTO_FREE char *text = xasprintf(
		"The debug info of %s inflates to over %s, so its inlined functions and lines are "
		"left out. `offcpu symbolize` allows more than `offcpu record`",
		module_path, format_size(search->inflated_size_limit).text);

	search->note(text);
	return NULL;
}

/* libdw would open it by itself, which the parser cannot. */
static bool attach_shared_file(struct debug_info *info, const struct debug_search *search,
			       const char *module_path)
{
	const char *path;
	const void *id;
	ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &path, &id);
	char build_id[BUILD_ID_TEXT_SIZE];

	if (id_size <= 0)
		return true;
	build_id_format((struct bytes){ id, id_size }, build_id);

	int folder_length = *path == '/' ? 0 : (int)(basename(module_path) - module_path);
	AUTO_FREE char *place = xasprintf("%.*s%s", folder_length, module_path, path);

	info->shared_file = debug_file_by_build_id(search, build_id)
				    ?: debug_file_at(search, DEBUG_IN_ROOT, place, build_id)
				    ?: debug_file_at(search, DEBUG_IN_SYSTEM, place, build_id)
				    ?: debug_file_at(search, DEBUG_DOWNLOAD, build_id, build_id);
	if (info->shared_file)
		info->shared_dwarf = begin_dwarf(info->shared_file, search, module_path);
	if (!info->shared_dwarf)
		return false;
	dwarf_setalt(info->dwarf, info->shared_dwarf);
	return true;
}

struct debug_info *debug_info_open(struct elf_file *file, const struct debug_search *search,
				   const char *module_path)
{
	Dwarf *dwarf = begin_dwarf(file, search, module_path);

	if (!dwarf)
		return NULL;

	struct debug_info *info = xcalloc(1, sizeof(*info));

	info->file = file;
	info->dwarf = dwarf;
	info->split_files = (struct split_files){ .search = search,
						  .module_path = module_path,
						  .skeletons = file };
	info->only_cfi = !attach_shared_file(info, search, module_path);
	return info;
}

void debug_info_destroy(struct debug_info *info)
{
	if (!info)
		return;
	map_for_each(entry, &info->indexed) {
		AUTO_FREE struct unit *unit = entry->pointer;

		vec_deinit(&unit->functions);
		split_unit_deinit(&unit->split);
	}
	map_deinit(&info->indexed);
	elf_file_close(info->split_files.package);
	vec_deinit(&info->units);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared_dwarf);
	elf_file_close(info->shared_file);
	free(info);
}

Dwarf_CFI *debug_info_cfi(struct debug_info *info)
{
	return dwarf_getcfi(info->dwarf);
}

static void add_range(const struct debug_info *info, range_vec *ranges, struct range range)
{
	/* Code that the linker discarded keeps its entry, at an address near 0. */
	if (range.start < range.end && range.start >= info->file->header.e_ehsize)
		vec_push(ranges, range);
}

static bool next_range(Dwarf_Die *entry, Dwarf_Addr unit_base, struct range_place *place,
		       struct range *range)
{
	place->next = dwarf_ranges(entry, place->next, &place->base, &range->start, &range->end);
	if (unit_base && !place->base && dwarf_hasattr(entry, DW_AT_ranges)) {
		range->start += unit_base;
		range->end += unit_base;
	}
	return place->next > 0;
}

static void add_ranges(struct debug_info *info, range_vec *ranges, Dwarf_Die *entry,
		       Dwarf_Addr unit_base)
{
	struct range range = { .entry = dwarf_dieoffset(entry) };

	for (struct range_place place = { 0 }; next_range(entry, unit_base, &place, &range);)
		add_range(info, ranges, range);
}

static bool entry_covers(Dwarf_Die *entry, Dwarf_Addr unit_base, uint64_t address)
{
	struct range_place place = { 0 };

	for (struct range range; next_range(entry, unit_base, &place, &range);)
		if (address >= range.start && address < range.end)
			return true;
	return false;
}

static int compare_ranges(const void *a, const void *b)
{
	const struct range *left = a, *right = b;

	return left->start != right->start ? COMPARE(left->start, right->start)
					   : COMPARE(right->entry, left->entry);
}

static bool find_entry(Dwarf *dwarf, const range_vec *ranges, uint64_t address, Dwarf_Die *entry)
{
	size_t after = FIRST_WHERE(range, ranges, range->start > address);

	for (size_t back = 1; back <= after && back <= OVERLAP_LIMIT; back++)
		if (address < ranges->items[after - back].end)
			return dwarf_offdie(dwarf, ranges->items[after - back].entry, entry);
	return false;
}

static void index_listed_units(struct debug_info *info)
{
	Dwarf_Aranges *list;
	size_t count;

	if (dwarf_getaranges(info->dwarf, &list, &count) != 0)
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Addr start;
		Dwarf_Word size;
		Dwarf_Off entry;

		if (dwarf_getarangeinfo(dwarf_onearange(list, i), &start, &size, &entry) == 0)
			add_range(info, &info->units,
				  (struct range){
					  .start = start, .end = start + size, .entry = entry });
	}
	vec_sort(&info->units, compare_ranges);
}

static void index_all_units(struct debug_info *info)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die entry;
	uint8_t type;

	info->units.count = 0;
	while (dwarf_get_units(info->dwarf, unit, &unit, NULL, &type, &entry, NULL) == 0)
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			add_ranges(info, &info->units, &entry, 0);
	vec_sort(&info->units, compare_ranges);
}

/* Reading the head of every unit takes long, so it waits for an address that is not listed. */
static bool find_unit(struct debug_info *info, uint64_t address, Dwarf_Die *unit)
{
	while (!find_entry(info->dwarf, &info->units, address, unit)) {
		if (info->units_known == UNITS_ALL)
			return false;
		if (++info->units_known == UNITS_LISTED)
			index_listed_units(info);
		else
			index_all_units(info);
	}
	return true;
}

static bool may_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
	       tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_lexical_block;
}

static void index_functions(struct debug_info *info, Dwarf_Die *top, struct unit *unit)
{
	Dwarf_Die path[NESTING_LIMIT];
	size_t depth = dwarf_child(top, &path[0]) == 0;
	const char *last = NULL;

	/* Entries come in the order of the file, unless damaged links would have us go in circles.
	 */
	while (depth && (const char *)path[depth - 1].addr > last) {
		Dwarf_Die *entry = &path[depth - 1];
		int tag = dwarf_tag(entry);

		last = entry->addr;
		if (tag == DW_TAG_subprogram)
			add_ranges(info, &unit->functions, entry, unit->base);
		if (may_hold_functions(tag) && depth < NESTING_LIMIT &&
		    dwarf_child(entry, &path[depth]) == 0) {
			depth++;
			continue;
		}
		while (depth && dwarf_siblingof(&path[depth - 1], &path[depth - 1]) != 0)
			depth--;
	}
	vec_sort(&unit->functions, compare_ranges);
}

static const struct unit *indexed_unit(struct debug_info *info, Dwarf_Die *top)
{
	struct unit *unit = map_get_pointer(&info->indexed, dwarf_dieoffset(top));

	if (unit)
		return unit;
	unit = xcalloc(1, sizeof(*unit));
	map_put_pointer(&info->indexed, dwarf_dieoffset(top), unit);
	if (split_unit_open(&info->split_files, top, &unit->split))
		dwarf_lowpc(top, &unit->base);
	else
		split_unit_deinit(&unit->split);
	index_functions(info, unit->split.dwarf ? &unit->split.entry : top, unit);
	return unit;
}

static const char *string_of(Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static const char *function_name(Dwarf_Die *entry)
{
	const char *linked = string_of(entry, DW_AT_linkage_name);

	if (!linked)
		linked = string_of(entry, DW_AT_MIPS_linkage_name);
	/* In C, a linkage name is an internal alias. */
	if (linked && linked[0] == '_' && (linked[1] == 'Z' || linked[1] == 'R'))
		return linked;
	return string_of(entry, DW_AT_name);
}

static void read_call_site(Dwarf_Die *unit, Dwarf_Die *inlined, struct source_frame *caller)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word number;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number) == 0)
		caller->line = number;
	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &number) == 0 &&
	    dwarf_getsrcfiles(unit, &files, NULL) == 0)
		caller->file = dwarf_filesrc(files, number, NULL, NULL);
}

/* GCC splits a function and may inline the piece back, as a "call" from its own heading. */
static bool is_own_piece(Dwarf_Die *inlined, const struct source_frame *caller)
{
	const char *name = function_name(inlined);
	Dwarf_Attribute attribute;
	Dwarf_Word line;

	return name && caller->function && strcmp(name, caller->function) == 0 &&
	       dwarf_formudata(dwarf_attr_integrate(inlined, DW_AT_decl_line, &attribute), &line) ==
		       0 &&
	       line == caller->line;
}

static bool enter_scope_at(Dwarf_Die *scope, Dwarf_Addr unit_base, uint64_t address)
{
	Dwarf_Die child;

	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
		     tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
		    entry_covers(&child, unit_base, address)) {
			*scope = child;
			return true;
		}
	}
	return false;
}

/* Fills `frames` from its end backwards, and returns the index of the innermost. */
static size_t descend(Dwarf_Die *unit, Dwarf_Addr unit_base, Dwarf_Die scope, uint64_t address,
		      struct source_frame frames[INLINE_DEPTH_LIMIT])
{
	size_t at = INLINE_DEPTH_LIMIT - 1;

	frames[at].function = function_name(&scope);
	for (int depth = 0;
	     at && depth < NESTING_LIMIT && enter_scope_at(&scope, unit_base, address); depth++) {
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		read_call_site(unit, &scope, &frames[at]);
		if (is_own_piece(&scope, &frames[at]))
			frames[at] = (struct source_frame){ .function = frames[at].function };
		else
			frames[--at] = (struct source_frame){ .function = function_name(&scope) };
	}
	return at;
}

size_t debug_info_locate(struct debug_info *info, uint64_t address,
			 struct source_frame frames[INLINE_DEPTH_LIMIT])
{
	size_t innermost = INLINE_DEPTH_LIMIT - 1;
	Dwarf_Die top, function;
	int number;

	if (info->only_cfi || (info->shared_file && !elf_file_intact(info->shared_file)) ||
	    !find_unit(info, address, &top))
		return 0;

	const struct unit *unit = indexed_unit(info, &top);

	frames[innermost] = (struct source_frame){ 0 };
	if (find_entry(unit->split.dwarf ?: info->dwarf, &unit->functions, address, &function))
		innermost = descend(&top, unit->base, function, address, frames);

	Dwarf_Line *line = dwarf_getsrc_die(&top, address);

	if (line && dwarf_lineno(line, &number) == 0) {
		frames[innermost].file = dwarf_linesrc(line, NULL, NULL);
		frames[innermost].line = number;
	}
	memmove(frames, frames + innermost, (INLINE_DEPTH_LIMIT - innermost) * sizeof(*frames));
	return INLINE_DEPTH_LIMIT - innermost;
}

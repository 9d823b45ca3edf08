/* The part of a unit that -gsplit-dwarf leaves in a .dwo file, or that dwp has packed. libdw would
 * open the former by itself, which the parser cannot, and does not know the latter. */
#pragma once

#include <elfutils/libdw.h>

#include "stacks/elf/debug_files.h"

/* Zeroed but for the first three, which are borrowed. */
struct split_files {
	const struct debug_search *search;
	const char *module_path;
	const struct elf_file *skeletons; /* prepared for libdw */
	bool sought_package;
	struct elf_file *package;
};

struct split_unit {
	struct elf_file *own_file, *view;
	Dwarf *dwarf;
	Dwarf_Die entry;
};

/* Fills a zeroed `unit`, which is to be released either way. The ranges in it are relative to the
 * skeleton's low_pc, unless they name another base. */
bool split_unit_open(struct split_files *files, Dwarf_Die *skeleton, struct split_unit *unit);
void split_unit_deinit(struct split_unit *unit);

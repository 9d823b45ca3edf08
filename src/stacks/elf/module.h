/* One file of code, inside the parser. What is in it is parsed when first needed. */
#pragma once

#include <elfutils/libdw.h>

#include "runtime/runtime.h"
#include "stacks/elf/debug_files.h"

struct module_file {
	char *path;
	const char *name; /* its last part */
	struct elf_file *file;
	enum runtime runtime;
	const struct debug_search *search;
	bool skips_debug_info; /* its DWARF, and its debug files */
	bool was_read;         /* since its pages were last released */

	/* Behind the functions below. */
	unsigned int loaded;
	Dwarf_CFI *eh_frame;
	struct cfi_index *cfi_index;
	struct go_table *go_table;
	struct elf_file *debug_file, *mini_debug_file;
	struct debug_info *debug_info;
	struct symbol_table *functions, *variables;
};

/* Takes the file over. */
struct module_file *module_create(const char *path, struct elf_file *file,
				  const struct debug_search *search);
void module_destroy(struct module_file *module);

/* Ask this first: nothing below may be used on a file that was written over. */
bool module_readable(struct module_file *module);
void module_release_pages(struct module_file *module);

/* Each may be NULL. */
Dwarf_CFI *module_eh_frame(struct module_file *module);
Dwarf_CFI *module_debug_frame(struct module_file *module);
const struct go_table *module_go_table(struct module_file *module);
struct debug_info *module_debug_info(struct module_file *module);

const struct cfi_index *module_cfi_index(struct module_file *module);
const struct symbol_table *module_functions(struct module_file *module);
const struct symbol_table *module_variables(struct module_file *module);

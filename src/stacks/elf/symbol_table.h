/* A module's ELF symbols by address: .symtab and .dynsym, its own and its debug file's. */
#pragma once

#include "stacks/elf/elf_file.h"

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_VARIABLE
};

struct symbol {
	uint64_t address, size;
	char *name;    /* as in the file; the caller frees it */
	bool indirect; /* the code only picks an implementation, at load time */
	bool outdated; /* a version kept for old programs */
};

struct symbol_table;

/* The files are borrowed; debug_file may be NULL. */
struct symbol_table *symbol_table_create(const struct elf_file *file,
					 const struct elf_file *debug_file, enum symbol_kind kind);
void symbol_table_destroy(struct symbol_table *table);

/* The symbol that covers the address, under its most public name. */
bool symbol_table_find(const struct symbol_table *table, uint64_t address, struct symbol *symbol);
/* The same by the name in the file, without its version. It looks at all of them. */
bool symbol_table_find_name(const struct symbol_table *table, const char *name,
			    struct symbol *symbol);

/* For going through all of them, aliases included. */
size_t symbol_table_count(const struct symbol_table *table);
struct symbol symbol_table_get(const struct symbol_table *table, size_t index);

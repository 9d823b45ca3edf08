#include "stacks/elf/module.h"

#include "stacks/elf/cfi_extents.h"
#include "stacks/elf/debug_info.h"
#include "stacks/elf/go_table.h"
#include "stacks/elf/symbol_table.h"

enum part {
	PART_EH_FRAME,
	PART_GO_TABLE,
	PART_LOCAL_DEBUG_FILE,
	PART_REMOTE_DEBUG_FILE,
	PART_MINI_DEBUG_FILE,
	PART_DEBUG_INFO,
};

struct module_file *module_create(const char *path, struct elf_file *file,
				  const struct debug_search *search)
{
	struct module_file *module = xcalloc(1, sizeof(*module));

	module->path = xstrdup(path);
	module->name = basename(module->path);
	module->file = file;
	module->search = search;
	module->runtime = elf_file_is_go(file) ? RUNTIME_GO : runtime_of_module(module->name);
	module->was_read = true;
	return module;
}

void module_destroy(struct module_file *module)
{
	if (!module)
		return;
	symbol_table_destroy(module->functions);
	symbol_table_destroy(module->variables);
	debug_info_destroy(module->debug_info);
	go_table_destroy(module->go_table);
	cfi_index_destroy(module->cfi_index);
	if (module->eh_frame)
		dwarf_cfi_end(module->eh_frame);
	elf_file_close(module->mini_debug_file);
	elf_file_close(module->debug_file);
	elf_file_close(module->file);
	free(module->path);
	free(module);
}

bool module_readable(struct module_file *module)
{
	module->was_read = true;
	return elf_file_intact(module->file);
}

void module_release_pages(struct module_file *module)
{
	if (!module->was_read)
		return;
	module->was_read = false;
	elf_file_release_pages(module->file);
	elf_file_release_pages(module->debug_file);
}

static bool first_need(struct module_file *module, enum part part)
{
	bool first = !(module->loaded >> part & 1);

	module->loaded |= 1U << part;
	return first;
}

Dwarf_CFI *module_eh_frame(struct module_file *module)
{
	if (first_need(module, PART_EH_FRAME))
		module->eh_frame = dwarf_getcfi_elf(module->file->elf);
	return module->eh_frame;
}

const struct go_table *module_go_table(struct module_file *module)
{
	if (first_need(module, PART_GO_TABLE))
		module->go_table = go_table_open(module->file);
	return module->go_table;
}

static bool needs_debug_file(struct module_file *module, enum part part)
{
	return first_need(module, part) && !module->skips_debug_info &&
	       !debug_info_is_in(module->file);
}

static struct elf_file *local_debug_file(struct module_file *module)
{
	if (needs_debug_file(module, PART_LOCAL_DEBUG_FILE))
		module->debug_file = debug_file_find(module->search, module->file, module->path);
	return module->debug_file;
}

static struct elf_file *any_debug_file(struct module_file *module)
{
	const char *build_id = module->file->build_id;

	if (!local_debug_file(module) && needs_debug_file(module, PART_REMOTE_DEBUG_FILE))
		module->debug_file =
			debug_file_at(module->search, DEBUG_DOWNLOAD, build_id, build_id);
	return module->debug_file;
}

static struct debug_info *debug_info_of(struct module_file *module, struct elf_file *debug_file)
{
	struct elf_file *holder = debug_file ? debug_file : module->file;

	if (module->skips_debug_info || !elf_file_intact(holder))
		return NULL;
	if (first_need(module, PART_DEBUG_INFO))
		module->debug_info = debug_info_open(holder, module->search, module->path);
	return module->debug_info;
}

struct debug_info *module_debug_info(struct module_file *module)
{
	return debug_info_of(module, any_debug_file(module));
}

Dwarf_CFI *module_debug_frame(struct module_file *module)
{
	struct elf_file *debug_file = local_debug_file(module);
	const struct elf_file *holder = debug_file ? debug_file : module->file;
	GElf_Shdr header;

	if (!elf_file_intact(holder) || !elf_file_section(holder, ".debug_frame", &header))
		return NULL;

	struct debug_info *info = debug_info_of(module, debug_file);

	return info ? debug_info_cfi(info) : NULL;
}

const struct cfi_index *module_cfi_index(struct module_file *module)
{
	if (!module->cfi_index)
		module->cfi_index = cfi_index_create(module->file);
	return module->cfi_index;
}

static struct symbol_table *load_symbols(struct module_file *module, enum symbol_kind kind)
{
	const struct elf_file *debug_file = any_debug_file(module);

	if (!debug_file && first_need(module, PART_MINI_DEBUG_FILE))
		module->mini_debug_file = debug_file_embedded(module->file);
	return symbol_table_create(module->file, debug_file ? debug_file : module->mini_debug_file,
				   kind);
}

const struct symbol_table *module_functions(struct module_file *module)
{
	if (!module->functions)
		module->functions = load_symbols(module, SYMBOL_FUNCTION);
	return module->functions;
}

const struct symbol_table *module_variables(struct module_file *module)
{
	if (!module->variables)
		module->variables = load_symbols(module, SYMBOL_VARIABLE);
	return module->variables;
}

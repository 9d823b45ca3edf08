#include "stacks/symbols/module_names.h"

#include <inttypes.h>
#include <sys/param.h>

#include "stacks/elf/cfi_extents.h"
#include "stacks/elf/debug_info.h"
#include "stacks/elf/go_table.h"
#include "stacks/elf/plt.h"
#include "stacks/elf/symbol_table.h"
#include "stacks/symbols/demangle.h"

static char *symbol_name(struct module_file *module, uint64_t address)
{
	struct symbol symbol;

	if (!symbol_table_find(module_functions(module), address, &symbol))
		return NULL;

	AUTO_FREE char *mangled = symbol.name;

	return demangle(mangled);
}

static char *plt_name(struct module_file *module, uint64_t address)
{
	struct plt_target target;

	if (!plt_target(module->file, address, &target))
		return NULL;

	AUTO_FREE char *mangled = target.symbol;
	AUTO_FREE char *name = mangled ? demangle(mangled) : symbol_name(module, target.resolver);

	return name && *name ? xasprintf("%s@plt", name) : NULL;
}

/* Go's table says all that its DWARF does, and need not be inflated. */
static size_t locate_in_go(struct module_file *module, uint64_t address, struct name_pool *pool,
			   const struct location *common, struct location *locations,
			   size_t capacity)
{
	const struct go_table *table = module_go_table(module);
	struct go_location found[INLINE_DEPTH_LIMIT];
	size_t count =
		table ? go_table_locate(table, address, found, MIN(capacity, ARRAY_SIZE(found)))
		      : 0;
	bool named = true;

	for (size_t i = 0; i < count; i++) {
		locations[i] = *common;
		locations[i].name = name_pool_keep(pool, found[i].function);
		locations[i].file = name_pool_keep(pool, found[i].file);
		locations[i].line = found[i].line;
		locations[i].inlined = i + 1 < count;
		named = named && *found[i].function;
	}
	return named ? count : 0;
}

static void take_source(struct location *location, const struct source_frame *frame,
			struct name_pool *pool)
{
	if (!frame->file || !frame->line)
		return;
	location->file = name_pool_keep(pool, xstrndup(frame->file, NAME_LENGTH_LIMIT));
	location->line = frame->line;
}

/* Completes *real, and returns how many inlined functions it put in `inlined`. */
static size_t locate_address(struct module_file *module, uint64_t address, struct name_pool *pool,
			     struct location *real, struct location *inlined, size_t capacity)
{
	real->name = name_pool_keep(pool, plt_name(module, address));
	if (real->name)
		return 0;

	struct debug_info *info = module_debug_info(module);
	struct source_frame frames[INLINE_DEPTH_LIMIT];
	size_t depth = info ? debug_info_locate(info, address, frames) : 0, count = 0;

	/* Short of room, the innermost are left out, so that the rest still call each other. */
	for (size_t i = depth > capacity + 1 ? depth - capacity - 1 : 0; i + 1 < depth; i++) {
		if (!frames[i].function || !*frames[i].function)
			continue;
		inlined[count] = *real;
		inlined[count].name = name_pool_keep(pool, demangle(frames[i].function));
		inlined[count].inlined = true;
		take_source(&inlined[count++], &frames[i], pool);
	}
	real->name = name_pool_keep(pool, symbol_name(module, address));
	if (!real->name && depth && frames[depth - 1].function)
		real->name = name_pool_keep(pool, demangle(frames[depth - 1].function));
	if (depth)
		take_source(real, &frames[depth - 1], pool);
	return count;
}

/* By the unwind table, which stripping leaves in place. 0 where that does not say. */
static uint64_t offset_in_function(struct module_file *module, uint64_t address,
				   uint64_t file_offset)
{
	uint64_t offset = address - cfi_index_start_of(module_cfi_index(module), address);

	return offset <= file_offset ? offset : 0;
}

size_t module_locate(struct module_file *module, uint64_t file_offset, struct name_pool *pool,
		     struct location *locations, size_t capacity)
{
	struct location real = { 0 };
	uint64_t address, function_offset = file_offset;
	size_t count = 0;
	bool is_code = elf_file_code_address(module->file, file_offset, &address);

	if (is_code) {
		count = locate_in_go(module, address, pool, &real, locations, capacity);
		if (count)
			return count;
		count = locate_address(module, address, pool, &real, locations, capacity - 1);
	}
	real.unnamed = !real.name || !*real.name;
	if (real.unnamed) {
		if (is_code)
			function_offset -= offset_in_function(module, address, file_offset);
		real.name = name_pool_keep(
			pool, xasprintf("%s+0x%" PRIx64, module->name, function_offset));
	}
	locations[count] = real;
	return count + 1;
}

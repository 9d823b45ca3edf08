#include "stacks/symbols/symbolize.h"

#include <inttypes.h>

#include "stacks/elf/symbol_table.h"
#include "stacks/process/space_private.h"
#include "stacks/symbols/demangle.h"

static void locate_outside_modules(struct space *space, uint64_t address, bool jit,
				   struct location *location)
{
	struct name_pool *pool = &space->spaces->names;
	const char *name = jit ? jit_name(space->jit, address) : NULL;

	*location = (struct location){ .offset = address, .jit = jit, .unnamed = !name };
	location->name = name_pool_keep(
		pool, name ? xstrdup(name)
			   : xasprintf("[%s]+0x%" PRIx64, jit ? "jit" : "unknown", address));
	if (jit)
		location->module_path =
			name_pool_keep(pool, xasprintf("/tmp/perf-%u.map", space->pid));
}

size_t space_locate(struct space *space, uint64_t address, struct location *locations,
		    size_t capacity)
{
	const struct region *region = space_region(space, address);
	size_t count = 1;

	name_pool_clear(&space->spaces->names);
	if (region && region->module)
		count = module_locate(region->module, space->root, address - region->file_base,
				      &space->spaces->names, locations, capacity);
	else
		locate_outside_modules(space, address, region != NULL, locations);
	spaces_note(space->spaces, runtime_blind_spot_of_function(locations[count - 1].name));
	return count;
}

static char *name_variable(struct space *space, const struct region *region, uint64_t address)
{
	struct module_file *module = region->module;
	struct symbol symbol;

	address -= region->bias;
	if (!module || !module->file || !elf_file_segment_at(module->file, address) ||
	    !module_readable(module) ||
	    !symbol_table_find(module_variables(module, space->root), address, &symbol))
		return NULL;

	AUTO_FREE char *mangled = symbol.name;
	AUTO_FREE char *name = demangle(mangled);

	if (live_code_is_unloaded(space, region))
		return NULL;
	if (address == symbol.address)
		return TAKE(name);
	return xasprintf("%s+0x%" PRIx64, name, address - symbol.address);
}

const char *space_name_data(struct space *space, uint64_t address)
{
	const struct layout *layout = space->layout;
	size_t above = layout_search(layout, address);
	char *name = NULL;

	name_pool_clear(&space->spaces->names);
	/* Only code is followed, but a module's data lies right next to its code. */
	if (above)
		name = name_variable(space, &layout->regions.items[above - 1], address);
	if (!name && layout && above < layout->regions.count)
		name = name_variable(space, &layout->regions.items[above], address);
	return name_pool_keep(&space->spaces->names, name);
}

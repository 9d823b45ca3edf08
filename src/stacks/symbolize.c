#include "stacks/symbolize.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "base/units.h"
#include "stacks/elf/debug_info.h"
#include "stacks/elf/symbol_table.h"
#include "stacks/process/managed.h"
#include "stacks/process/space_private.h"
#include "stacks/symbols/demangle.h"
#include "stacks/symbols/module_names.h"

/* How long a library that was seen in its place is taken to be there. */
#define STILL_LOADED_NS (10 * NS_PER_MS)

/* Then the name and the file. */
struct sent_location {
	uint32_t line, unnamed;
};

static void locate_job(struct module_file *module, struct bytes request, struct message *reply)
{
	CLEANUP(name_pool_deinit) struct name_pool pool = { 0 };
	struct location found[INLINE_DEPTH_LIMIT];
	size_t count = module_locate(module, bytes_number(request, 0, 8), &pool, found,
				     MIN(bytes_number(request, 8, 8), ARRAY_SIZE(found)));

	for (size_t i = 0; i < count; i++) {
		struct sent_location sent = { found[i].line, found[i].unnamed };

		MESSAGE_ADD(reply, sent);
		message_add_string(reply, found[i].name);
		message_add_string(reply, found[i].file);
	}
}

/* NULL for an empty one. */
static const char *take_name(struct bytes *reply, struct name_pool *pool)
{
	const char *text = bytes_take_string(reply);

	return *text ? name_pool_keep(pool, xstrndup(text, NAME_LENGTH_LIMIT)) : NULL;
}

static struct bytes ask_for_names(struct binary *binary, const struct root *root, module_job *job,
				  struct bytes request)
{
	if (!binary_load(binary) || binary->use > BINARY_USE_SYMBOLS)
		return (struct bytes){ 0 };
	return binary_ask(binary, root, job, request);
}

size_t binary_locate(struct binary *binary, const struct root *root, uint64_t file_offset,
		     struct name_pool *pool, struct location *locations, size_t capacity)
{
	uint64_t request[] = { file_offset, capacity };
	struct bytes reply = ask_for_names(binary, root, locate_job, BYTES_OF(request));
	struct location plain = { .module_path = binary->path,
				  .build_id = *binary->build_id ? binary->build_id : NULL,
				  .offset = file_offset };
	size_t count = 0;

	for (struct sent_location sent; count < capacity && BYTES_TAKE(&reply, sent);) {
		struct location *location = &locations[count];

		*location = plain;
		location->name = take_name(&reply, pool);
		location->file = take_name(&reply, pool);
		location->line = location->file ? sent.line : 0;
		location->unnamed = sent.unnamed;
		count += location->name != NULL;
	}
	for (size_t i = 0; i + 1 < count; i++)
		locations[i].inlined = true;
	if (count)
		return count;
	plain.name = name_pool_keep(pool, xasprintf("%s+0x%" PRIx64, binary->name, file_offset));
	plain.unnamed = true;
	locations[0] = plain;
	return 1;
}

static bool name_stub(struct space *space, uint64_t address, char *name, size_t size)
{
	const struct managed *managed = space->managed;
	CLEANUP(space_memory_deinit) struct space_memory memory;

	space_memory_init(&memory, space);
	return managed && managed->reader->name_stub &&
	       managed->reader->name_stub(managed->state, &memory.memory, address, name, size);
}

static void locate_outside_modules(struct space *space, uint64_t address, bool jit,
				   struct location *location)
{
	struct name_pool *pool = &space->spaces->names;
	char stub[128];
	const char *name = !jit ? NULL
			   : name_stub(space, address, stub, sizeof(stub))
				   ? stub
				   : jit_name(space->jit, address);
	bool in_doubt = name && name != stub && jit_name_is_in_doubt(space->jit, address);
	const char *kind = in_doubt ? "replaced jit" : jit ? "jit" : "unknown";

	*location = (struct location){
		.offset = address, .jit = jit, .unnamed = !name || in_doubt, .in_doubt = in_doubt
	};
	location->name =
		name_pool_keep(pool, location->unnamed ? xasprintf("[%s]+0x%" PRIx64, kind, address)
						       : xstrdup(name));
	location->is_marker = name == stub && *stub == '[';
	if (jit)
		location->module_path =
			name_pool_keep(pool, xasprintf("/tmp/perf-%u.map", space->proc.pid));
}

size_t space_locate(struct space *space, uint64_t address, struct location *locations,
		    size_t capacity)
{
	const struct region *region = space_region(space, address);
	size_t count = 1;

	name_pool_clear(&space->spaces->names);
	if (region && region->module)
		count = binary_locate(region->module, space->proc.root, address - region->file_base,
				      &space->spaces->names, locations, capacity);
	else
		locate_outside_modules(space, address, region != NULL, locations);
	notes_give(&space->spaces->notes,
		   runtime_blind_spot_of_function(locations[count - 1].name));
	return count;
}

static void variable_job(struct module_file *module, struct bytes request, struct message *reply)
{
	uint64_t address = bytes_number(request, 0, 8);
	struct symbol symbol;

	if (!symbol_table_find(module_variables(module), address, &symbol))
		return;

	AUTO_FREE char *mangled = symbol.name;
	AUTO_FREE char *name = demangle(mangled);
	AUTO_FREE char *inside = xasprintf("%s+0x%" PRIx64, name, address - symbol.address);

	message_add_string(reply, address == symbol.address ? name : inside);
}

/* Whether a library's place holds something else by now: the kernel announces no munmap(). False
 * if the process cannot be read. */
static bool is_unloaded(struct space *space, const struct region *region)
{
	struct binary *binary = region->module;
	const GElf_Phdr *first = segment_of_type(&binary->segments, PT_LOAD);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint8_t header[sizeof(Elf64_Ehdr)];

	/* Programs stay, and so does the C library, which can be run as one. */
	if (binary->header.e_type == ET_EXEC || segment_of_type(&binary->segments, PT_INTERP) ||
	    !first || first->p_offset)
		return false;
	if (space->seen_loaded.start == region->start &&
	    now_ns - space->seen_loaded.time_ns < STILL_LOADED_NS)
		return false;

	int errnum = space_read(space, region->bias + first->p_vaddr, header, sizeof(header));
	struct bytes expected = binary_bytes(binary, first->p_vaddr, sizeof(header));

	if (errnum == EFAULT || (!errnum && !bytes_match(expected, 0, header, sizeof(header))))
		return true;
	space->seen_loaded.start = region->start;
	space->seen_loaded.time_ns = now_ns;
	return false;
}

static const char *name_variable(struct space *space, const struct region *region, uint64_t address)
{
	address -= region->bias;
	if (!region->module || !segment_at(&region->module->segments, address))
		return NULL;

	struct bytes reply =
		ask_for_names(region->module, space->proc.root, variable_job, BYTES_OF(address));
	const char *name = take_name(&reply, &space->spaces->names);

	return name && !is_unloaded(space, region) ? name : NULL;
}

const char *space_name_data(struct space *space, uint64_t address)
{
	const struct layout *layout = space->layout;
	size_t above = layout_search(layout, address);
	const char *name = NULL;

	name_pool_clear(&space->spaces->names);
	/* Only code is followed, but a module's data lies right next to its code. */
	if (above)
		name = name_variable(space, &layout->regions.items[above - 1], address);
	if (!name && layout && above < layout->regions.count)
		name = name_variable(space, &layout->regions.items[above], address);
	return name;
}

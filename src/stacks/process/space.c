#include "stacks/process/space.h"

#include <errno.h>

#include "stacks/process/managed.h"
#include "stacks/process/moved_code.h"
#include "stacks/process/space_private.h"

enum {
	NO_IDENTITY = 2 /* those of files are odd, and that of generated code is 0 */
};

void spaces_note_stuck(struct spaces *spaces, uint32_t pid)
{
	AUTO_FREE char *text = xasprintf(
		"process %u could not be read for a while, most likely since one of its threads "
		"held the lock on its memory map; some of its user stacks are cut short",
		pid);

	notes_give(&spaces->notes, text);
}

struct spaces *spaces_create(const struct spaces_listener *listener)
{
	struct spaces *spaces = xcalloc(1, sizeof(*spaces));

	if (listener)
		spaces->listener = *listener;
	spaces->notes = (struct notes){ .give = spaces->listener.note,
					.context = spaces->listener.context };
	registry_init(&spaces->registry, &spaces->notes);
	return spaces;
}

static void destroy_space(struct space *space)
{
	jit_destroy(space->jit);
	managed_release(space->managed);
	layout_release(space->layout);
	root_release(space->proc.roots, space->proc.root);
	free(space);
}

void spaces_destroy(struct spaces *spaces)
{
	if (!spaces)
		return;
	map_for_each(entry, &spaces->by_pid)
		destroy_space(entry->pointer);
	map_deinit(&spaces->by_pid);
	map_deinit(&spaces->notes.given);
	name_pool_deinit(&spaces->names);
	roots_deinit(&spaces->roots);
	registry_deinit(&spaces->registry);
	free(spaces);
}

struct space *spaces_find(const struct spaces *spaces, uint32_t pid)
{
	return map_get_pointer(&spaces->by_pid, pid);
}

void spaces_remove(struct spaces *spaces, struct space *space)
{
	if (!space)
		return;
	if (space->jit)
		jit_finish(space->jit);
	map_remove(&spaces->by_pid, space->proc.pid);
	destroy_space(space);
}

void space_set_inner_pid(struct space *space, uint32_t inner_pid)
{
	space->proc.inner_pid = inner_pid;
}

struct space *spaces_fork(struct spaces *spaces, const struct space *parent, uint32_t pid)
{
	struct space *space = xcalloc(1, sizeof(*space));

	space->spaces = spaces;
	space->proc = (struct proc){
		.pid = pid, .id = pid, .serial = ++spaces->last_serial, .roots = &spaces->roots
	};
	if (parent) {
		space->layout = layout_share(parent->layout);
		space->is_unread = parent->is_unread;
		space->proc.root = root_share(parent->proc.root);
		space->managed = managed_share(parent->managed);
		space->attach_ns = parent->attach_ns;
		if (parent->jit)
			space->jit = jit_fork(parent->jit, &space->proc);
	}
	spaces_remove(spaces, spaces_find(spaces, pid));
	map_put_pointer(&spaces->by_pid, pid, space);
	return space;
}

void space_exec(struct space *space)
{
	jit_destroy(TAKE(space->jit));
	managed_release(TAKE(space->managed));
	space->attach_ns = 0;
	layout_release(TAKE(space->layout));
	space->proc.id = space->proc.pid;
	space->proc.serial = ++space->spaces->last_serial;
	proc_update_root(&space->proc);
}

/* With lld a page of the file can belong to two segments, so only the executable one counts. */
static uint64_t bias_of(const struct binary *module, const struct mapping *mapping)
{
	uint64_t file_base = mapping->start - mapping->file_offset;

	if (!module)
		return file_base;
	vec_for_each(segment, &module->segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    segment->p_offset < mapping->file_offset + mapping->size &&
		    segment->p_offset + segment->p_filesz > mapping->file_offset)
			return file_base + segment->p_offset - segment->p_vaddr;
	return file_base;
}

static void watch_runtime(struct space *space, const struct binary *module)
{
	bool writes_map = module && runtime_info(module->runtime)->missing_map_advice;

	if (!space->jit && (!module || writes_map))
		space->jit = jit_create(&space->proc, &space->spaces->notes);
	if (!module)
		jit_set_has_code(space->jit);
	if (module && runtime_info(module->runtime)->reader)
		space->attach_ns = 1;
	if (writes_map)
		jit_set_runtime(space->jit, module->runtime);
	if (module)
		notes_give(&space->spaces->notes, runtime_info(module->runtime)->blind_spot);
}

/* A file that was opened in time may since have become unreachable. */
static bool is_known_better(const struct space *space, const struct region *region)
{
	const struct region *known = space_region(space, region->start);

	return region->module && !region->module->is_elf && known && known->module &&
	       known->file_base == region->file_base &&
	       strcmp(known->module->path, region->module->path) == 0;
}

/* `mapping` is what the listener hears of it. */
static void add_region(struct space *space, const struct region *region,
		       const struct mapping *mapping)
{
	const struct spaces_listener *listener = &space->spaces->listener;
	enum layout_change change =
		region->start < region->end ? layout_add(&space->layout, region) : LAYOUT_UNCHANGED;
	struct mapping part = *mapping;

	if (change == LAYOUT_UNCHANGED)
		return;
	part.start = region->start;
	part.size = region->end - region->start;
	part.file_offset = region->start - region->file_base;
	watch_runtime(space, region->module);
	if (change == LAYOUT_REPLACED && listener->replaced)
		listener->replaced(listener->context, space->proc.pid, part.start, part.size);
	if (listener->mapped)
		listener->mapped(listener->context, space->proc.pid, &part,
				 region->module ? region->module->build_id : "");
}

static void add_mapping(struct space *space, const struct mapping *mapping, bool from_proc)
{
	struct region region = { .start = mapping->start, .end = mapping->start + mapping->size },
		      moved;
	struct mapping own = *mapping;

	if (region.end <= region.start)
		return;
	region.module = registry_get(&space->spaces->registry, &space->proc, mapping);
	if (region.module && region.module->file_start) {
		own.path = region.module->path;
		own.file_offset -= region.module->file_start;
	}
	region.file_base = own.start - own.file_offset;
	region.bias = bias_of(region.module, &own);
	if (from_proc && is_known_better(space, &region))
		return;
	/* The search may tidy the registry. */
	if (region.module)
		region.module->users++;

	bool is_moved = !(region.module && region.module->is_elf) &&
			moved_code_find(space, mapping, &moved);

	if (region.module)
		region.module->users--;
	if (!is_moved) {
		add_region(space, &region, &own);
		return;
	}
	add_region(space, &moved, &(struct mapping){ .path = moved.module->path });
	/* A huge page may reach past the code. */
	add_region(space,
		   &(struct region){ .start = region.start,
				     .end = moved.start,
				     .file_base = region.file_base },
		   mapping);
	add_region(space,
		   &(struct region){
			   .start = moved.end, .end = region.end, .file_base = region.file_base },
		   mapping);
}

void space_map(struct space *space, const struct mapping *mapping)
{
	const struct region *known = space_region(space, mapping->start);
	bool is_unidentified =
		known && known->module && !known->module->is_elf && !*known->module->build_id;

	if (!mapping->build_id.size || is_unidentified)
		add_mapping(space, mapping, false);
}

static void add_from_proc(void *context, const struct mapping *mapping)
{
	struct space *space = context;

	/* What the kernel has announced meanwhile is newer. */
	if (!space->is_unread ||
	    !space_has_other_code(space, &(struct code_range){ mapping->start,
							       mapping->start + mapping->size,
							       NO_IDENTITY }))
		add_mapping(space, mapping, true);
}

struct space *spaces_attach(struct spaces *spaces, uint32_t pid)
{
	struct space *space = spaces_find(spaces, pid);

	if (!space)
		space = spaces_fork(spaces, NULL, pid);

	enum proc_answer answer = proc_each_mapping(&space->proc, add_from_proc, space);

	space->is_unread = answer == PROC_STUCK;
	if (answer == PROC_READ)
		proc_update_root(&space->proc);
	if (answer == PROC_STUCK)
		spaces_note_stuck(spaces, pid);
	return space;
}

bool space_is_unread(const struct space *space)
{
	return space->is_unread;
}

static uint64_t identity_of(const struct region *region)
{
	return region->module ? hash_mix(hash_mix(0, region->module->serial), region->file_base) | 1
			      : 0;
}

bool space_code_at(const struct space *space, uint64_t address, struct code_range *range)
{
	const struct region *region = space_region(space, address);

	if (region)
		*range = (struct code_range){ region->start, region->end, identity_of(region) };
	return region && region->module;
}

enum runtime space_runtime_at(const struct space *space, uint64_t address)
{
	const struct region *region = space_region(space, address);

	if (!region)
		return RUNTIME_NONE;
	if (region->module)
		return region->module->runtime;
	return space->managed ? space->managed->runtime : jit_runtime(space->jit);
}

bool space_has_other_code(const struct space *space, const struct code_range *range)
{
	const struct layout *layout = space->layout;

	for (size_t i = layout_search(layout, range->start);
	     layout && i < layout->regions.count && layout->regions.items[i].start < range->end;
	     i++)
		if (identity_of(&layout->regions.items[i]) != range->identity)
			return true;
	return false;
}

bool space_is_empty(const struct space *space)
{
	return !space->layout;
}

uint64_t space_version(const struct space *space)
{
	const struct layout *layout = space->layout;
	uint64_t jit = layout && layout->has_jit ? jit_version(space->jit) : 0;

	return hash_mix(hash_mix(0, layout ? layout->hash : 0), jit) | 1;
}

void spaces_refresh(struct spaces *spaces)
{
	map_for_each(entry, &spaces->by_pid) {
		struct space *space = entry->pointer;

		if (space->jit)
			jit_refresh(space->jit);
	}
	registry_tidy(&spaces->registry);
}

void spaces_finish(struct spaces *spaces)
{
	map_for_each(entry, &spaces->by_pid) {
		struct space *space = entry->pointer;

		if (space->jit)
			jit_finish(space->jit);
	}
}

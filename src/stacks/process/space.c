#include "stacks/process/space.h"

#include "base/units.h"
#include "stacks/elf/debuginfod.h"
#include "stacks/process/proc.h"
#include "stacks/process/space_private.h"

/* While the recorder waits or inflates, its rings fill up. */
#define DOWNLOAD_BUDGET_NS (3 * NS_PER_S)
#define INFLATED_SIZE_LIMIT (128ULL << 20)

enum {
	NOTE_LIMIT = 64,
	NO_IDENTITY = 2 /* those of files are odd, and that of generated code is 0 */
};

void spaces_note(struct spaces *spaces, const char *text)
{
	if (!text || !spaces->listener.note || spaces->notes_given.count >= NOTE_LIMIT)
		return;

	uint64_t key = hash_bytes(0, text, strlen(text));

	if (map_get(&spaces->notes_given, key))
		return;
	map_put(&spaces->notes_given, key, true);
	spaces->listener.note(spaces->listener.context, text);
}

void spaces_note_stuck(struct spaces *spaces, uint32_t pid)
{
	AUTO_FREE char *text = xasprintf(
		"process %u could not be read for a while, most likely since one of its threads "
		"held the lock on its memory map; some of its user stacks are cut short",
		pid);

	spaces_note(spaces, text);
}

static void note_from_search(void *spaces, const char *text)
{
	spaces_note(spaces, text);
}

struct spaces *spaces_create(const struct spaces_listener *listener)
{
	struct spaces *spaces = xcalloc(1, sizeof(*spaces));

	if (listener)
		spaces->listener = *listener;
	spaces->steps = step_cache_create();
	spaces->registry.search = (struct debug_search){
		.debuginfod = debuginfod_create(DOWNLOAD_BUDGET_NS),
		.inflated_size_limit = INFLATED_SIZE_LIMIT,
		.note = note_from_search,
		.context = spaces,
	};
	return spaces;
}

static void destroy_space(struct space *space)
{
	jit_destroy(space->jit);
	locked_file_release(space->late_maps);
	layout_release(space->layout);
	root_release(&space->spaces->registry.roots, space->root);
	free(space);
}

void spaces_destroy(struct spaces *spaces)
{
	if (!spaces)
		return;
	map_for_each(entry, &spaces->by_pid)
		destroy_space(entry->pointer);
	map_deinit(&spaces->by_pid);
	map_deinit(&spaces->notes_given);
	name_pool_deinit(&spaces->names);
	step_cache_destroy(spaces->steps);
	debuginfod_destroy(spaces->registry.search.debuginfod);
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
	map_remove(&spaces->by_pid, space->pid);
	destroy_space(space);
}

void space_set_inner_pid(struct space *space, uint32_t inner_pid)
{
	space->inner_pid = inner_pid;
}

struct space *spaces_fork(struct spaces *spaces, const struct space *parent, uint32_t pid)
{
	struct space *space = xcalloc(1, sizeof(*space));

	space->spaces = spaces;
	space->pid = space->proc_id = pid;
	if (parent) {
		space->layout = layout_share(parent->layout);
		space->is_unread = parent->is_unread;
		space->root = root_share(parent->root);
		if (parent->jit)
			space->jit = jit_fork(parent->jit, space);
	}
	spaces_remove(spaces, spaces_find(spaces, pid));
	map_put_pointer(&spaces->by_pid, pid, space);
	return space;
}

void space_exec(struct space *space)
{
	jit_destroy(TAKE(space->jit));
	locked_file_release(TAKE(space->late_maps));
	layout_release(TAKE(space->layout));
	space->proc_id = space->pid;
	roots_update(&space->spaces->registry.roots, space->proc_id, &space->root);
}

/* With lld a page of the file can belong to two segments, so only the executable one counts. */
static uint64_t bias_of(const struct module_file *module, const struct mapping *mapping)
{
	uint64_t file_base = mapping->start - mapping->file_offset;

	if (!module || !module->file)
		return file_base;
	vec_for_each(segment, &module->file->segments)
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    segment->p_offset < mapping->file_offset + mapping->size &&
		    segment->p_offset + segment->p_filesz > mapping->file_offset)
			return file_base + segment->p_offset - segment->p_vaddr;
	return file_base;
}

static void watch_runtime(struct space *space, const struct module_file *module)
{
	bool writes_map = module && runtime_info(module->runtime)->missing_map_advice;

	if (!space->jit && (!module || writes_map))
		space->jit = jit_create(space);
	if (writes_map)
		jit_set_runtime(space->jit, module->runtime);
	if (module)
		spaces_note(space->spaces, runtime_info(module->runtime)->blind_spot);
}

/* /proc gives no build id, so a file that was opened in time may since have become unreachable. */
static bool is_known_better(const struct space *space, const struct region *region)
{
	const struct region *known = space_region(space, region->start);

	return region->module && !region->module->file && !*region->module->build_id && known &&
	       known->module && known->file_base == region->file_base &&
	       strcmp(known->module->path, region->module->path) == 0;
}

static void add_mapping(struct space *space, const struct mapping *mapping, bool from_proc)
{
	const struct spaces_listener *listener = &space->spaces->listener;
	struct mapper mapper = { space->proc_id, &space->root };
	struct region region = { .start = mapping->start,
				 .end = mapping->start + mapping->size,
				 .file_base = mapping->start - mapping->file_offset };

	if (region.end <= region.start)
		return;
	region.module = registry_get(&space->spaces->registry, &mapper, mapping);
	region.bias = bias_of(region.module, mapping);
	if (from_proc && is_known_better(space, &region))
		return;

	enum layout_change change = layout_add(&space->layout, &region);

	if (change == LAYOUT_UNCHANGED)
		return;
	watch_runtime(space, region.module);
	if (change == LAYOUT_REPLACED && listener->replaced)
		listener->replaced(listener->context, space->pid, mapping->start, mapping->size);
	if (listener->mapped)
		listener->mapped(listener->context, space->pid, mapping,
				 region.module ? region.module->build_id : "");
}

void space_map(struct space *space, const struct mapping *mapping)
{
	add_mapping(space, mapping, false);
}

static void add_from_proc(void *context, uint32_t proc_id, const struct mapping *mapping)
{
	struct space *space = context;

	space->proc_id = proc_id;
	/* What the kernel has announced meanwhile is newer. */
	if (!space->late_maps ||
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

	enum proc_answer answer = proc_each_mapping(pid, &space->late_maps, add_from_proc, space);

	space->is_unread = answer == PROC_STUCK;
	if (answer == PROC_READ)
		roots_update(&spaces->registry.roots, space->proc_id, &space->root);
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
	return region->module ? region->module->runtime : jit_runtime(space->jit);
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

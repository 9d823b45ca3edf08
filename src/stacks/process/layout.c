#include "stacks/process/layout.h"

#include <sys/param.h>

#include "base/map.h"

struct layout *layout_share(struct layout *layout)
{
	if (layout)
		layout->users++;
	return layout;
}

static void count_user(const struct region *region, int change)
{
	if (region->module)
		region->module->users += change;
}

void layout_release(struct layout *layout)
{
	if (!layout || --layout->users)
		return;
	vec_for_each(region, &layout->regions)
		count_user(region, -1);
	vec_deinit(&layout->regions);
	free(layout);
}

size_t layout_search(const struct layout *layout, uint64_t address)
{
	return layout ? FIRST_WHERE(region, &layout->regions, region->end > address) : 0;
}

static struct layout *make_private(struct layout *shared)
{
	if (shared && shared->users == 1)
		return shared;

	struct layout *layout = xcalloc(1, sizeof(*layout));

	layout->users = 1;
	if (!shared)
		return layout;
	layout->hash = shared->hash;
	layout->has_jit = shared->has_jit;
	vec_for_each(region, &shared->regions) {
		vec_push(&layout->regions, *region);
		count_user(region, 1);
	}
	layout_release(shared);
	return layout;
}

static bool is_same_mapping(const struct region *a, const struct region *b)
{
	return a->module == b->module && (!a->module || a->file_base == b->file_base);
}

static bool holds_same_code(const struct region *a, const struct region *b)
{
	if (!a->module || !b->module || a->module == b->module)
		return is_same_mapping(a, b);
	return a->file_base == b->file_base && *a->module->build_id &&
	       strcmp(a->module->build_id, b->module->build_id) == 0;
}

static uint64_t hash_of(const struct region *region)
{
	uint64_t hash = hash_mix(hash_mix(0, region->start), region->end);

	return region->module ? hash_mix(hash_mix(hash, region->module->serial), region->file_base)
			      : hash;
}

static void splice(struct layout *layout, size_t first, size_t end, const struct region *added,
		   size_t added_count)
{
	for (size_t i = 0; i < added_count; i++) {
		count_user(&added[i], 1);
		layout->hash += hash_of(&added[i]);
	}
	for (size_t i = first; i < end; i++) {
		count_user(&layout->regions.items[i], -1);
		layout->hash -= hash_of(&layout->regions.items[i]);
	}
	vec_reserve(&layout->regions, layout->regions.count + added_count);

	struct region *items = layout->regions.items;

	memmove(items + first + added_count, items + end,
		(layout->regions.count - end) * sizeof(*items));
	memcpy(items + first, added, added_count * sizeof(*items));
	layout->regions.count += added_count - (end - first);
}

/* Neighbours that continue the region merge with it; others keep what sticks out. */
static enum layout_change insert(struct layout *layout, struct region region)
{
	size_t first = layout_search(layout, region.start ? region.start - 1 : 0), end = first;
	struct region before = { 0 }, after = { 0 }, added[3], merged = region;
	enum layout_change change = LAYOUT_EXTENDED;
	size_t count = 0;

	for (; end < layout->regions.count && layout->regions.items[end].start <= region.end;
	     end++) {
		const struct region *old = &layout->regions.items[end];

		if (is_same_mapping(old, &region)) {
			merged.start = MIN(merged.start, old->start);
			merged.end = MAX(merged.end, old->end);
			continue;
		}
		if (old->start < region.end && old->end > region.start &&
		    !holds_same_code(old, &region))
			change = LAYOUT_REPLACED;
		if (old->start < region.start) {
			before = *old;
			before.end = region.start;
		}
		if (old->end > region.end) {
			after = *old;
			after.start = region.end;
		}
	}
	if (before.end)
		added[count++] = before;
	added[count++] = merged;
	if (after.end)
		added[count++] = after;
	splice(layout, first, end, added, count);
	layout->has_jit |= !region.module;
	return change;
}

enum layout_change layout_add(struct layout **layout, const struct region *region)
{
	const struct region *present = layout_find(*layout, region->start);

	if (present && present->end >= region->end && is_same_mapping(present, region))
		return LAYOUT_UNCHANGED;
	*layout = make_private(*layout);
	return insert(*layout, *region);
}

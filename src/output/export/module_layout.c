#include "output/export/module_layout.h"

#include <sys/param.h>

#include "base/memory.h"

#define FIRST_ADDRESS 0x100000000ULL
#define ALIGNMENT 0x100000ULL
/* No program is this large, and the limit keeps a damaged file's sizes from overflowing. */
#define OFFSET_LIMIT (1ULL << 34)

static bool is_in_file(const struct frame *frame)
{
	return frame->kind == FRAME_USER && frame->module && frame->offset < OFFSET_LIMIT;
}

struct module_place *module_layout(const struct catalog *catalog)
{
	struct catalog_counts counts = catalog_counts(catalog);
	struct module_place *layout = xcalloc(counts.modules, sizeof(*layout));
	uint64_t next = FIRST_ADDRESS;

	for (frame_id id = 1; id < counts.frames; id++) {
		const struct frame *frame = catalog_frame(catalog, id);
		struct module_place *place = &layout[frame->module];

		if (is_in_file(frame))
			place->size = MAX(place->size, (frame->offset | (ALIGNMENT - 1)) + 1);
	}
	for (module_id id = 1; id < counts.modules; id++) {
		if (!layout[id].size)
			continue;
		layout[id].start = next;
		/* With a gap, since pprof joins mappings that touch. */
		next += layout[id].size + ALIGNMENT;
	}
	return layout;
}

uint64_t module_layout_address(const struct module_place *layout, const struct frame *frame)
{
	return is_in_file(frame) ? layout[frame->module].start + frame->offset : 0;
}

/* The insides of space.h, for the rest of src/stacks. */
#pragma once

#include "stacks/files/registry.h"
#include "stacks/process/jit.h"
#include "stacks/process/layout.h"
#include "stacks/process/spaces_listener.h"
#include "stacks/symbols/location.h"

enum {
	SPACE_CODE_BYTES = 32
};

struct spaces {
	struct spaces_listener listener;
	struct map by_pid;
	struct registry registry;
	struct roots roots;
	struct name_pool names;
	struct notes notes;
	uint64_t last_serial;
	/* The bytes around return addresses stay as they are, and are asked for again and again. */
	struct {
		uint64_t key;
		uint8_t bytes[SPACE_CODE_BYTES];
	} live_code[1024];
};

struct space {
	struct spaces *spaces;
	struct proc proc;
	bool is_unread;
	struct layout *layout;
	struct jit *jit; /* NULL unless it has generated code or a runtime that could */
	struct managed *managed;
	uint64_t attach_ns; /* from when a runtime's reader is to be tried, or 0 */
	struct {
		uint64_t start, time_ns;
	} seen_loaded; /* the region of the library last found in its place */
};

static inline const struct region *space_region(const struct space *space, uint64_t address)
{
	return layout_find(space->layout, address);
}

/* The insides of space.h, for the rest of src/stacks. */
#pragma once

#include "stacks/process/jit.h"
#include "stacks/process/layout.h"
#include "stacks/process/live_code.h"
#include "stacks/process/registry.h"
#include "stacks/symbols/module_names.h"
#include "stacks/unwind/step_cache.h"

struct spaces {
	struct spaces_listener listener;
	struct map by_pid;
	struct registry registry;
	struct step_cache *steps;
	struct live_code_cache live_code;
	struct name_pool names;
	struct map notes_given;
	uint64_t last_serial;
};

struct space {
	struct spaces *spaces;
	uint32_t pid;
	uint32_t inner_pid; /* 0 unless the recorder said */
	uint32_t proc_id;   /* the pid, unless the leader has exited */
	bool is_unread;
	struct locked_file *late_maps;
	struct layout *layout;
	struct root *root;
	struct jit *jit; /* NULL unless it has generated code or a runtime that could */
	struct {
		uint64_t start, time_ns;
	} seen_loaded; /* the region of the library last found in its place */
};

static inline const struct region *space_region(const struct space *space, uint64_t address)
{
	return layout_find(space->layout, address);
}

/* Passes each text on once. Accepts NULL. */
void spaces_note(struct spaces *spaces, const char *text);

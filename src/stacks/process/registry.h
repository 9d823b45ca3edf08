/* Finds the file behind a mapping, and keeps one module for each. */
#pragma once

#include "base/map.h"
#include "stacks/elf/module.h"
#include "stacks/process/space.h"

struct registry {
	struct debug_search search;
	struct roots roots;
	VEC(struct module_file *) modules;
	struct map by_key;
	struct module_file *vdso;
	size_t added_since_tidying;
};

void registry_deinit(struct registry *registry);

/* The process that made a mapping. Its root is brought up to date if that is needed. */
struct mapper {
	uint32_t proc_id;
	struct root **root;
};

/* NULL for memory that holds generated code. A module without users lasts until the next call. */
struct module_file *registry_get(struct registry *registry, const struct mapper *mapper,
				 const struct mapping *mapping);
/* A descriptor of the very file that is mapped, or -1. */
int registry_open_mapped(struct registry *registry, const struct mapper *mapper,
			 const struct mapping *mapping);

/* Gives back the pages read lately, and the modules that nobody has mapped for a while. */
void registry_tidy(struct registry *registry);

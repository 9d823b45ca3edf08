/* The steps of recently seen addresses, in bounded memory. */
#pragma once

#include "stacks/elf/module.h"
#include "stacks/unwind/step.h"

struct step_cache;

struct step_cache *step_cache_create(void);
void step_cache_destroy(struct step_cache *cache);

/* As module_step(), with the rule filled in. The result lasts until the next call. */
const struct step *step_cache_get(struct step_cache *cache, struct module_file *module,
				  const struct root *root, uint64_t pc, bool returns);

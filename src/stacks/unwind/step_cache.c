#include "stacks/unwind/step_cache.h"

#include "base/map.h"
#include "stacks/unwind/module_steps.h"

enum {
	SET_COUNT = 8192
};

struct entry {
	uint64_t owner; /* the module's serial number, and whether pc is a return address */
	uint64_t pc;
	struct step *step; /* without the unused end of `saved` */
};

/* Two entries a set, the newer first, so that two frames of one stack do not evict each other. */
struct step_cache {
	struct entry sets[SET_COUNT][2];
};

struct step_cache *step_cache_create(void)
{
	return xcalloc(1, sizeof(struct step_cache));
}

void step_cache_destroy(struct step_cache *cache)
{
	for (size_t i = 0; cache && i < SET_COUNT; i++) {
		free(cache->sets[i][0].step);
		free(cache->sets[i][1].step);
	}
	free(cache);
}

static struct step *work_out(struct module_file *module, const struct root *root, uint64_t pc,
			     bool returns)
{
	struct step step;

	module_step(module, root, pc, returns, &step);
	step.rule = step_simplify(&step);

	size_t size = offsetof(struct step, saved) + step.saved_count * sizeof(step.saved[0]);

	return memcpy(xcalloc(1, size), &step, size);
}

const struct step *step_cache_get(struct step_cache *cache, struct module_file *module,
				  const struct root *root, uint64_t pc, bool returns)
{
	uint64_t owner = 2 * module->serial + returns;
	struct entry *set = cache->sets[hash_mix(owner << 40, pc) % SET_COUNT];

	for (size_t i = 0; i < 2; i++)
		if (set[i].owner == owner && set[i].pc == pc)
			return set[i].step;
	free(set[1].step);
	set[1] = set[0];
	set[0] = (struct entry){ owner, pc, work_out(module, root, pc, returns) };
	return set[0].step;
}

#include "record/decode/frames.h"

#include "stacks/symbolize.h"

enum {
	INLINE_DEPTH_MOST = 32,
	/* A perf map that keeps growing gives its addresses ever new keys. */
	USER_ADDRESSES_MOST = 1 << 17,
};

union kernel_frame {
	struct {
		frame_id frame;
		struct kernel_trait trait;
	};
	uint64_t bits;
};

static void forget_user_addresses(struct frames *frames)
{
	map_deinit(&frames->user_index);
	vec_deinit(&frames->chains);
}

void frames_forget(struct frames *frames)
{
	forget_user_addresses(frames);
	map_deinit(&frames->kernel_index);
	memset(frames->recent_modules, 0, sizeof(frames->recent_modules));
}

bool frames_know_kernel_code(const struct frames *frames, uint64_t start, uint64_t size)
{
	map_for_each(entry, &frames->kernel_index)
		if (entry->key - start < size)
			return true;
	return false;
}

/* Comparing two texts that are at hand costs less than finding them in the catalog. */
static module_id module_of(struct frames *frames, const struct location *location)
{
	struct catalog *catalog = frames->feed->catalog;

	if (!location->module_path || !*location->module_path)
		return 0;

	module_id *recent = &frames->recent_modules[hash_mix(0, (uintptr_t)location->module_path) %
						    ARRAY_SIZE(frames->recent_modules)];
	struct module module = *catalog_module(catalog, *recent);

	if (strcmp(catalog_string(catalog, module.path), location->module_path) != 0 ||
	    strcmp(catalog_string(catalog, module.build_id), location->build_id ?: "") != 0) {
		module = (struct module){ feed_string(frames->feed, location->module_path),
					  feed_string(frames->feed, location->build_id) };
		*recent = catalog_add_module(catalog, &module);
	}
	return *recent;
}

static frame_id add_frame(struct frames *frames, const struct location *location,
			  enum frame_kind kind)
{
	struct feed *feed = frames->feed;

	if (location->is_marker)
		return catalog_stack(feed->catalog,
				     catalog_add_marker(feed->catalog, 0, location->name))
			.frame;

	struct frame frame = {
		.offset = location->offset,
		.module = module_of(frames, location),
		.name = feed_string(feed, location->name),
		.file = feed_string(feed, location->file),
		.line = location->line,
		.kind = location->jit ? FRAME_JIT : kind,
		.inlined = location->inlined,
		.unnamed = location->unnamed,
	};

	return catalog_add_frame(feed->catalog, &frame);
}

/* Returns the chain's place, plus 1. */
static uint64_t add_chain(struct frames *frames, struct process *process, uint64_t address)
{
	struct location locations[INLINE_DEPTH_MOST];
	size_t count = space_locate(process->space, address, locations, INLINE_DEPTH_MOST);
	uint64_t place = frames->chains.count + 1;

	while (count--) {
		frame_id next_new = catalog_counts(frames->feed->catalog).frames;
		frame_id frame = add_frame(frames, &locations[count], FRAME_USER);

		if (frame == next_new)
			catalog_classify_frame(frames->feed->catalog, frame,
					       space_runtime_at(process->space, address));
		if (locations[count].jit && locations[count].unnamed &&
		    !locations[count].in_doubt && frame == next_new)
			vec_push(&process->unnamed, (struct unnamed_frame){ address, frame });
		vec_push(&frames->chains, frame);
	}
	vec_push(&frames->chains, 0);
	return place;
}

stack_id frames_push_user(struct frames *frames, stack_id caller, struct process *process,
			  uint64_t address)
{
	uint64_t key = hash_mix(hash_mix(0, space_version(process->space)), address);
	uint64_t place = map_get(&frames->user_index, key);

	if (!place) {
		if (frames->user_index.count >= USER_ADDRESSES_MOST)
			forget_user_addresses(frames);
		place = add_chain(frames, process, address);
		map_put(&frames->user_index, key, place);
	}
	for (const frame_id *frame = &frames->chains.items[place - 1]; *frame; frame++)
		caller = catalog_add_stack(frames->feed->catalog, caller, *frame);
	return caller;
}

frame_id frames_of_kernel(struct frames *frames, uint64_t address, struct kernel_trait *trait)
{
	union kernel_frame known = { .bits = map_get(&frames->kernel_index, address) };

	if (!known.bits) {
		struct location location;

		kernel_symbols_locate(frames->kernel, address, &location);
		known.trait = kernel_trait_of(location.name);
		known.frame = add_frame(frames, &location, FRAME_KERNEL);
		catalog_classify_frame(frames->feed->catalog, known.frame, RUNTIME_NONE);
		map_put(&frames->kernel_index, address, known.bits);
	}
	*trait = known.trait;
	return known.frame;
}

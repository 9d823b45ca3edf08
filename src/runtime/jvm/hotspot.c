#include "runtime/jvm/hotspot.h"

#include "base/units.h"

enum {
	KEPT_BYTES_MOST = 32 << 20
};

void *hotspot_keep(struct hotspot *hotspot, size_t size)
{
	void *block = xcalloc(1, size + 1);

	vec_push(&hotspot->kept, block);
	hotspot->kept_bytes += size + 4 * sizeof(void *);
	return block;
}

void hotspot_forget(struct hotspot *hotspot)
{
	vec_for_each(block, &hotspot->kept)
		free(*block);
	vec_deinit(&hotspot->kept);
	map_deinit(&hotspot->methods);
	map_deinit(&hotspot->codes);
	hotspot->kept_bytes = 0;
}

void hotspot_tidy(struct hotspot *hotspot)
{
	if (hotspot->kept_bytes > KEPT_BYTES_MOST)
		hotspot_forget(hotspot);
}

static uint32_t note_generation(struct hotspot *hotspot, uint32_t count)
{
	struct generation *known = hotspot->generations;

	count &= JVM_UNLOADED_MASK;
	if (count > known->number) {
		memmove(known + 1, known, (GENERATIONS_KEPT - 1) * sizeof(*known));
		*known = (struct generation){ .number = count,
					      .seen_ns = clock_ns(CLOCK_MONOTONIC) };
	}
	return known->number;
}

uint32_t hotspot_generation(struct hotspot *hotspot, struct memory *memory)
{
	return note_generation(hotspot, read_u32(memory, hotspot->layout.unloaded_classes));
}

bool hotspot_is_unchanged(struct hotspot *hotspot, struct memory *memory)
{
	uint32_t before = hotspot->generations[0].number;

	if (memory->refresh)
		memory->refresh(memory, hotspot->layout.unloaded_classes, sizeof(before));
	return hotspot_generation(hotspot, memory) == before;
}

uint32_t hotspot_generation_of_event(struct hotspot *hotspot, struct memory *memory)
{
	hotspot_generation(hotspot, memory);
	for (size_t i = 0; i < GENERATIONS_KEPT; i++)
		if (hotspot->generations[i].seen_ns <= memory->event_ns)
			return hotspot->generations[i].number;
	return 0;
}

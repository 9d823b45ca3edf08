#include "analysis/summary/pauses.h"

#include "base/map.h"

static int compare_groups(const void *left, const void *right)
{
	const struct pause_group *a = left, *b = right;

	return COMPARE(b->total_ns, a->total_ns)
		       ?: COMPARE(a->longest.start_ns, b->longest.start_ns);
}

pause_group_vec pause_groups_of(const struct recording *recording)
{
	CLEANUP(map_deinit) struct map selected = { 0 }, places = { 0 };
	pause_group_vec groups = { 0 };

	if (!recording->pauses.count)
		return groups;
	vec_for_each(thread, &recording->threads)
		if (thread->selected)
			map_put(&selected, key_of_two(thread->source, thread->pid), 1);
	vec_for_each(pause, &recording->pauses) {
		const struct thread *thread = &recording->threads.items[pause->thread];
		uint64_t key = hash_mix(hash_mix(0, key_of_two(pause->thread, pause->stack)),
					key_of_two(pause->operation, pause->cause));

		if (!map_get(&selected, key_of_two(thread->source, thread->pid)))
			continue;
		if (!map_get(&places, key)) {
			vec_add(&groups);
			map_put(&places, key, groups.count);
		}

		struct pause_group *group = &groups.items[map_get(&places, key) - 1];

		group->count++;
		group->total_ns += pause->duration_ns;
		if (pause->duration_ns > group->longest.duration_ns)
			group->longest = *pause;
	}
	vec_sort(&groups, compare_groups);
	return groups;
}

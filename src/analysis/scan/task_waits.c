#include "analysis/scan/task_waits.h"

void task_wait_sums_deinit(struct task_wait_sums *sums)
{
	vec_deinit(&sums->list);
	key_index_deinit(&sums->index);
}

void task_wait_sums_add(struct task_wait_sums *sums, const struct task_waits *waits)
{
	uint64_t whose =
		hash_mix(hash_mix(0, key_of_two(waits->source, waits->pid)),
			 key_of_two(waits->comm,
				    waits->task_kind << 16 | waits->reason << 8 | waits->dormant));
	struct task_waits *sum = keyed_item(&sums->list, &sums->index, whose,
					    key_of_two(waits->stack, waits->object));

	if (!sum->stack) {
		*sum = *waits;
		return;
	}
	if (sum->task_number != waits->task_number)
		sum->task_number = 0;
	sum->ns += waits->ns;
	sum->count += waits->count;
	sum->dormant_ns += waits->dormant_ns;
	if (waits->until_ns > sum->until_ns) {
		sum->until_ns = waits->until_ns;
		sum->last_dormant = 0;
	}
	if (waits->until_ns == sum->until_ns)
		sum->last_dormant += waits->last_dormant;
	if (waits->longest_ns > sum->longest_ns) {
		sum->longest_ns = waits->longest_ns;
		sum->longest_start_ns = waits->longest_start_ns;
		sum->longest_thread = waits->longest_thread;
	}
}

bool task_waits_are_idle(const struct task_waits *waits, const struct catalog *catalog)
{
	if (waits->reason == REASON_MUTEX || waits->reason == REASON_GC)
		return false;
	if (waits->dormant)
		return true;
	/* Without a function of the program's, it is a connection between two requests, or like it.
	 */
	for (stack_id at = waits->stack; at; at = catalog_stack(catalog, at).caller) {
		const struct frame *frame =
			catalog_frame(catalog, catalog_stack(catalog, at).frame);

		if (frame->traits.role == ROLE_SERVICE)
			return true;
		if (frame->traits.layer == LAYER_APPLICATION)
			return false;
	}
	return true;
}

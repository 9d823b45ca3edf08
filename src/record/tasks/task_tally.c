#include "record/tasks/task_tally.h"

#include "stacks/symbolize.h"

enum {
	/* A server has a channel or socket for each client, and they would fill the recording. */
	OBJECTS_PER_STACK = 8
};

void task_tally_deinit(struct task_tally *tally)
{
	vec_deinit(&tally->sums);
	map_deinit(&tally->index);
	*tally = (struct task_tally){ 0 };
}

void task_tally_add(struct task_tally *tally, const struct task_wait *wait, uint64_t ns)
{
	if (!wait->stack || !ns)
		return;

	uint64_t key = hash_mix(
		hash_mix(hash_mix(0, key_of_two(wait->stack, wait->object)), wait->address),
		key_of_two(wait->reason, wait->dormant));

	if (!map_get(&tally->index, key)) {
		vec_push(&tally->sums, (struct task_sum){ .wait = *wait });
		map_put(&tally->index, key, tally->sums.count);
	}

	struct task_sum *sum = &tally->sums.items[map_get(&tally->index, key) - 1];

	if (sum->wait.number != wait->number)
		sum->wait.number = 0;
	sum->ns += ns;
}

object_id task_wait_object(const struct task_wait *wait, struct feed *feed,
			   const struct process *process, uint32_t pid)
{
	if (!wait->address)
		return wait->object;

	const char *name = process ? space_name_data(process->space, wait->address) : NULL;

	return catalog_add_object(
		feed->catalog, &(struct object){ .kind = OBJECT_FUTEX,
						 .address = wait->address,
						 .name = feed_string(feed, name),
						 .pid = pid,
						 .space = process ? process->rules.own.token : 0 });
}

static int compare_longest_first(const void *left, const void *right)
{
	const struct task_sum *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->wait.address, b->wait.address);
}

void task_tally_flush(struct task_tally *tally, struct feed *feed, const struct process *process,
		      const struct record_task_waits *common)
{
	CLEANUP(map_deinit) struct map objects = { 0 };
	CLEANUP(task_tally_deinit) struct task_tally kept = { 0 };

	vec_sort(&tally->sums, compare_longest_first);
	vec_for_each(sum, &tally->sums) {
		uint64_t count = map_get(&objects, sum->wait.stack) + 1;

		map_put(&objects, sum->wait.stack, count);
		if (count > OBJECTS_PER_STACK)
			sum->wait.address = sum->wait.object = 0;
		task_tally_add(&kept, &sum->wait, sum->ns);
	}
	task_tally_deinit(tally);
	vec_for_each(sum, &kept.sums) {
		struct record record = { .type = RECORD_TASK_WAITS, .task_waits = *common };

		record.task_waits.weight_ns = sum->ns;
		record.task_waits.task_number = sum->wait.number;
		record.task_waits.dormant = sum->wait.dormant;
		record.task_waits.cause = (struct cause){
			.stack = sum->wait.stack,
			.object = task_wait_object(&sum->wait, feed, process, common->pid),
			.reason = sum->wait.reason,
		};
		feed_put(feed, &record);
	}
}

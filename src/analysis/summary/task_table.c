#include "analysis/summary/task_table.h"

enum {
	/* Each is a pass over all stacks. */
	HOLDERS_MOST = 32,
	/* What sampling may add to the time of one task. */
	SAMPLING_ERROR_DIVISOR = 10,
};

static int compare_groups(const void *left, const void *right)
{
	const struct task_group *a = left, *b = right;

	return COMPARE(a->idle, b->idle) ?: COMPARE(b->waits.ns, a->waits.ns)
	       ?: COMPARE(a->waits.stack, b->waits.stack) ?: COMPARE(a->waits.object, b->waits.object);
}

/* The innermost frame that is not the runtime's; the standard library takes locks too. */
static frame_id locker_of(const struct catalog *catalog, stack_id stack)
{
	bool in_lock = false;

	for (; stack; stack = catalog_stack(catalog, stack).caller) {
		frame_id id = catalog_stack(catalog, stack).frame;
		bool is_lock = catalog_frame(catalog, id)->traits.primitive == PRIMITIVE_MUTEX &&
			       catalog_frame(catalog, id)->traits.layer == LAYER_RUNTIME;

		if (in_lock && !is_lock)
			return id;
		in_lock |= is_lock;
	}
	return 0;
}

static bool is_past(const struct catalog *catalog, stack_id stack, const struct frame *locker)
{
	for (; stack; stack = catalog_stack(catalog, stack).caller) {
		const struct frame *frame =
			catalog_frame(catalog, catalog_stack(catalog, stack).frame);

		if (frame->name == locker->name && frame->module == locker->module &&
		    (frame->line == locker->line ? frame->offset > locker->offset
						 : frame->line > locker->line))
			return true;
	}
	return false;
}

static void find_holder(struct task_table *table, struct task_group *mutex,
			const struct wait_graph *graph)
{
	const struct recording *recording = graph->recording;
	const struct task_waits *longest = NULL;
	uint64_t all_ns = 0;

	mutex->locker = locker_of(recording->catalog, mutex->waits.stack);
	if (!mutex->locker)
		return;
	/* Not the groups, whose stacks have lost their lines. */
	vec_for_each(waits, &recording->task_waits.list) {
		if (waits->pid != mutex->waits.pid || waits->source != mutex->waits.source ||
		    (waits->reason == REASON_MUTEX && waits->object == mutex->waits.object) ||
		    !is_past(recording->catalog, waits->stack,
			     catalog_frame(recording->catalog, mutex->locker)))
			continue;
		all_ns += waits->ns;
		if (!longest || waits->ns > longest->ns)
			longest = waits;
	}
	if (!longest ||
	    all_ns > recording->recorded_ns + recording->recorded_ns / SAMPLING_ERROR_DIVISOR)
		return;
	vec_for_each(group, &table->groups) {
		if (!mutex->holder && group->waits.pid == longest->pid &&
		    graph->traits[group->waits.stack].by_name ==
			    graph->traits[longest->stack].by_name)
			mutex->holder = group;
	}
}

void task_table_init(struct task_table *table, const struct selection *selection)
{
	const struct wait_graph *graph = selection->graph;
	CLEANUP(task_wait_sums_deinit) struct task_wait_sums sums = { 0 };
	CLEANUP(map_deinit) struct map first = { 0 };
	size_t searches = 0;

	*table = (struct task_table){ 0 };
	if (!filter_has_state(selection->filter, STATE_BLOCKED))
		return;
	vec_for_each(recorded, &graph->recording->task_waits.list) {
		struct task_waits waits = *recorded;
		uint64_t key = key_of_two(graph->traits[waits.stack].by_name, waits.object);

		waits.dormant = task_waits_are_idle(recorded, graph->recording->catalog);
		/* One of the group's own stacks stands for it, so that its lines are true. */
		waits.stack = map_get(&first, key) ?: waits.stack;
		map_put(&first, key, waits.stack);
		if (!(waits.dormant && selection->filter->no_idle))
			task_wait_sums_add(&sums, &waits);
	}
	vec_for_each(waits, &sums.list)
		vec_push(&table->groups,
			 (struct task_group){ .waits = *waits, .idle = waits->dormant });
	vec_sort(&table->groups, compare_groups);
	vec_for_each(group, &table->groups)
		if (group->waits.reason == REASON_MUTEX && searches++ < HOLDERS_MOST)
			find_holder(table, group, graph);
}

void task_table_deinit(struct task_table *table)
{
	vec_deinit(&table->groups);
}

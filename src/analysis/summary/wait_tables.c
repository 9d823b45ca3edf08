#include "analysis/summary/wait_tables.h"

#include "analysis/scan/keyed.h"

/* The groups that follow from a wait's group in tables->waits. */
struct wider_groups {
	uint32_t place, object;
};

struct wait_table_builder {
	const struct wait_graph *graph;
	struct wait_tables *tables;
	struct key_index waits, places, objects, cpu_holders;
	VEC(struct wider_groups) wider;
	uint8_t reasons[REASON_COUNT][SLEEP_KIND_COUNT]; /* from 1 */
};

_Static_assert(REASON_COUNT *SLEEP_KIND_COUNT < 256, "builder.reasons numbers them all");

/* What a share, or one state of it, adds to a group. */
struct part {
	stack_id stack;
	object_id object;
	enum reason reason;
	enum sleep_kind sleep_kind;
	uint64_t blocked_ns, runnable_ns, behind_ns, length_ns;
};

static enum reason queue_reason_of(const struct wait_share *share)
{
	return share->cause.queue_reason ?: REASON_RUN_QUEUE;
}

static enum reason reason_of(const struct wait_share *share)
{
	if (share->cause.reason || share->blocked_ns)
		return share->cause.reason ?: REASON_OTHER;
	return queue_reason_of(share);
}

static inline __attribute__((always_inline)) void
group_add(struct wait_group *group, const struct wait_share *share, const struct part *part)
{
	uint64_t ns = part->blocked_ns + part->runnable_ns;

	if (group->threads.count && group->object != part->object)
		group->several_objects = true;
	if (!group->threads.count || part->length_ns > group->max_ns) {
		group->stack = part->stack;
		group->object = part->object;
		group->reason = part->reason;
		group->sleep_kind = part->sleep_kind;
		group->max_ns = part->length_ns;
		group->longest = share->wait;
	}
	thread_counter_add(&group->threads, share->thread, share->comm);
	group->blocked_ns += part->blocked_ns;
	group->runnable_ns += part->runnable_ns;
	if (share->idle)
		group->idle_ns += ns;
	if (!share->wait)
		group->sampled_ns += ns;
	if (!share->wait && share->length_ns)
		sample_sums_add(&group->samples, ns);
	if (!share->wait && share->length_ns && !share->idle)
		sample_sums_add(&group->active_samples, ns);
	group->behind_ns += part->behind_ns;
	group->count += share->count;
	group->has_uncounted |= share->is_uncounted;
}

static inline __attribute__((always_inline)) void
add_to_reason(struct wait_table_builder *builder, const struct wait_share *share, struct part part)
{
	uint8_t *number = &builder->reasons[part.reason][part.sleep_kind];
	wait_groups *groups = &builder->tables->reasons;

	if (!part.blocked_ns && !part.runnable_ns)
		return;
	if (!*number) {
		vec_add(groups);
		*number = groups->count;
	}
	group_add(&groups->items[*number - 1], share, &part);
}

static void add_to_holder(struct wait_table_builder *builder, const struct wait_share *share)
{
	const struct wait *wait = share->wait;
	const struct task *task = &(const struct task){ 0 };
	const struct task *before =
		wait ? &timeline_wait_cpu(builder->graph->timeline, wait)->holder : task;
	int kind = HOLDER_UNKNOWN;

	if (share->cause.queue_reason == REASON_THROTTLED) {
		kind = HOLDER_THROTTLE;
	} else if (before->tid || before->comm) {
		kind = HOLDER_TASK;
		task = before;
	} else if (wait && !wait->unfinished && !builder->graph->recording->sample_only_ns) {
		kind = HOLDER_IDLE_CPU;
	}

	struct cpu_holder *holder =
		keyed_item(&builder->tables->cpu_holders, &builder->cpu_holders, kind,
			   key_of_two(task->pid, share->cause.cgroup ?: task->comm));

	holder->kind = kind;
	/* The recorder looks up the label only for some waits. */
	if (!holder->task.label)
		holder->task = *task;
	holder->cgroup = share->cause.cgroup;
	holder->ns += share->runnable_ns;
}

static void add_groups(struct wait_table_builder *builder, stack_id place, uint32_t kind,
		       object_id object)
{
	struct wait_tables *tables = builder->tables;
	struct wider_groups *wider = vec_add(&builder->wider);
	const struct wait_group *group = keyed_item(&tables->places, &builder->places, place, kind);

	vec_add(&tables->waits);
	wider->place = group - tables->places.items;
	if (object) {
		group = keyed_item(&tables->objects, &builder->objects, kind, object);
		wider->object = group - tables->objects.items;
	}
}

void wait_tables_add(struct wait_table_builder *builder, const struct wait_share *share)
{
	struct wait_tables *tables = builder->tables;
	stack_id place = graph_place(builder->graph, share->cause.stack);
	const struct part whole = {
		/* The kernel frames of a preemption only say which interrupt it was. */
		.stack = share->blocked_ns ? share->cause.stack : place,
		.object = share->cause.object,
		.reason = reason_of(share),
		.sleep_kind = share->cause.sleep_kind,
		.blocked_ns = share->blocked_ns,
		.runnable_ns = share->runnable_ns,
		.behind_ns = share->behind_ns,
		.length_ns = share->length_ns,
	};
	uint32_t kind = whole.reason << 1 | share->idle;
	size_t number =
		key_index_number(&builder->waits, key_of_two(whole.stack, kind), whole.object);

	if (number == tables->waits.count)
		add_groups(builder, place, kind, whole.object);
	group_add(&tables->waits.items[number], share, &whole);
	group_add(&tables->places.items[builder->wider.items[number].place], share, &whole);
	if (whole.object)
		group_add(&tables->objects.items[builder->wider.items[number].object], share,
			  &whole);
	add_to_reason(builder, share,
		      (struct part){ .stack = whole.stack,
				     .object = whole.object,
				     .reason = whole.reason,
				     .sleep_kind = whole.sleep_kind,
				     .blocked_ns = whole.blocked_ns,
				     .length_ns = share->blocked_length_ns });
	add_to_reason(builder, share,
		      (struct part){ .reason = queue_reason_of(share),
				     .runnable_ns = whole.runnable_ns,
				     .length_ns = share->runnable_length_ns });
	if (share->runnable_ns)
		add_to_holder(builder, share);
	if (!share->wait)
		tables->sampled_ns += share->blocked_ns + share->runnable_ns;
}

static int compare_groups(const void *left, const void *right)
{
	const struct wait_group *a = left, *b = right;

	return COMPARE(a->idle, b->idle) ?: COMPARE(group_delay_ns(b), group_delay_ns(a))
	       ?: COMPARE(group_total_ns(b), group_total_ns(a)) ?: COMPARE(a->stack, b->stack)
	       ?: COMPARE(a->object, b->object);
}

static void rank(wait_groups *groups)
{
	vec_for_each(group, groups)
		group->idle = group->idle_ns == group_total_ns(group);
	vec_sort(groups, compare_groups);
}

static int compare_holders(const void *left, const void *right)
{
	const struct cpu_holder *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->task.tid, b->task.tid);
}

struct wait_table_builder *wait_tables_begin(struct wait_tables *tables,
					     const struct wait_graph *graph)
{
	struct wait_table_builder *builder = xcalloc(1, sizeof(*builder));

	*tables = (struct wait_tables){ 0 };
	builder->graph = graph;
	builder->tables = tables;
	return builder;
}

void wait_tables_finish(struct wait_table_builder *builder)
{
	struct wait_tables *tables = builder->tables;

	rank(&tables->waits);
	rank(&tables->places);
	rank(&tables->objects);
	rank(&tables->reasons);
	vec_sort(&tables->cpu_holders, compare_holders);
	key_index_deinit(&builder->waits);
	key_index_deinit(&builder->places);
	key_index_deinit(&builder->objects);
	vec_deinit(&builder->wider);
	key_index_deinit(&builder->cpu_holders);
	free(builder);
}

void wait_tables_deinit(struct wait_tables *tables)
{
	vec_deinit(&tables->waits);
	vec_deinit(&tables->places);
	vec_deinit(&tables->objects);
	vec_deinit(&tables->reasons);
	vec_deinit(&tables->cpu_holders);
}

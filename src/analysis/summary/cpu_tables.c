#include "analysis/summary/cpu_tables.h"

#include "analysis/scan/keyed.h"

struct builder {
	const struct selection *selection;
	struct cpu_tables *tables;
	struct key_index stacks, functions;
};

static void group_add(struct cpu_group *group, const struct selection *selection,
		      const struct sample *sample, stack_id stack)
{
	const struct catalog *catalog = selection->graph->recording->catalog;

	group->stack = stack;
	thread_counter_add(&group->threads, sample->thread, sample->comm);
	group->ns += sample->weight_ns;
	if (!sample->made_up)
		sample_sums_add(&group->samples, sample->weight_ns);
	if (catalog_frame(catalog, catalog_stack(catalog, sample->stack).frame)->kind ==
	    FRAME_KERNEL)
		group->kernel_ns += sample->weight_ns;
	group->behind_ns += blame_of_sample(&selection->blame, selection->graph, sample);
	for (size_t i = 0; sample->counters && i < COUNTERS_MAX; i++)
		group->counters[i] += sample->counters[i];
}

static void add_sample(void *context, const struct sample *sample)
{
	struct builder *builder = context;
	const struct selection *selection = builder->selection;
	const struct catalog *catalog = selection->graph->recording->catalog;
	stack_id place = graph_place(selection->graph, sample->stack);
	string_id name = catalog_frame(catalog, catalog_stack(catalog, place).frame)->name;
	struct cpu_tables *tables = builder->tables;

	group_add(keyed_item(&tables->stacks, &builder->stacks, place, 0), selection, sample,
		  place);
	group_add(keyed_item(&tables->functions, &builder->functions, name, 0), selection, sample,
		  place);
	group_add(&tables->all, selection, sample, 0);
}

static int compare_groups(const void *left, const void *right)
{
	const struct cpu_group *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->stack, b->stack);
}

void cpu_tables_init(struct cpu_tables *tables, const struct selection *selection)
{
	struct builder builder = { .selection = selection, .tables = tables };

	*tables = (struct cpu_tables){ 0 };
	selection_each_running(selection, add_sample, &builder);
	vec_sort(&tables->stacks, compare_groups);
	vec_sort(&tables->functions, compare_groups);
	key_index_deinit(&builder.stacks);
	key_index_deinit(&builder.functions);
}

void cpu_tables_deinit(struct cpu_tables *tables)
{
	vec_deinit(&tables->stacks);
	vec_deinit(&tables->functions);
}

static const char *modifiers_of(const char *event)
{
	return strchrnul(event, ':');
}

static bool is_event(const char *event, const char *name)
{
	return modifiers_of(event) == event + strlen(name) && !strncmp(event, name, strlen(name));
}

bool cpu_group_ipc(const struct cpu_group *group, const struct recording *recording, double *ipc)
{
	for (size_t c = 0; c < recording->counter_count; c++) {
		const char *cycles = catalog_string(recording->catalog, recording->counters[c]);

		if (!group->counters[c] ||
		    !(is_event(cycles, "cycles") || is_event(cycles, "cpu-cycles")))
			continue;
		for (size_t i = 0; i < recording->counter_count; i++) {
			const char *name =
				catalog_string(recording->catalog, recording->counters[i]);

			/* User instructions over all cycles would be no IPC. */
			if (!is_event(name, "instructions") ||
			    strcmp(modifiers_of(name), modifiers_of(cycles)) != 0)
				continue;
			*ipc = (double)group->counters[i] / (double)group->counters[c];
			return true;
		}
	}
	return false;
}

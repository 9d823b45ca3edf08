#include "output/html/html_bands.h"

#include "output/words/wording.h"

enum {
	WAITS_A_BAND = 5, /* of the most that the page may hold */
	FEWEST_BANDS = 100,
};

/* One of the two is set. */
struct band {
	const struct span *stall;
	const struct pause *pause;
	uint64_t start_ns, ns;
};

typedef VEC(struct band) band_vec;

static void add_pauses(const struct recording *recording, band_vec *bands)
{
	CLEANUP(map_deinit) struct map selected = { 0 };

	vec_for_each(thread, &recording->threads)
		if (thread->selected)
			map_put(&selected, key_of_two(thread->source, thread->pid), 1);
	vec_for_each(pause, &recording->pauses) {
		const struct thread *thread = &recording->threads.items[pause->thread];

		if (map_get(&selected, key_of_two(thread->source, thread->pid)))
			vec_push(bands, (struct band){ .pause = pause,
						       .start_ns = pause->start_ns,
						       .ns = pause->duration_ns });
	}
}

static int compare_bands(const void *left, const void *right)
{
	const struct band *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->start_ns, b->start_ns);
}

static void pack_pause(struct html_tables *tables, const struct pause *pause, html_pack *pack)
{
	struct catalog *catalog = tables->graph->recording->catalog;
	AUTO_FREE char *name = xstrdup(catalog_string(catalog, pause->operation));

	if (pause->cause)
		text_append(&name, ", %s", catalog_string(catalog, pause->cause));
	pack_numbers(pack, pause->thread, html_lane_number(pause->requester),
		     html_cause_number(
			     tables, NO_THREAD,
			     (struct html_cause){ .stack = pause_stack(tables->graph, pause) }),
		     html_text_number(tables, labels_text(tables->labels,
							  catalog_add_string(catalog, name))),
		     false);
}

size_t html_bands_pack(const struct summary *summary, struct html_tables *tables, size_t most_waits,
		       html_pack *pack)
{
	const struct recording *recording = summary->graph->recording;
	band_vec bands = { 0 };

	vec_for_each(loop, &summary->stalls.list)
		vec_for_each(stall, &loop->stalls)
			vec_push(&bands, (struct band){ .stall = *stall,
							.start_ns = (*stall)->start_ns,
							.ns = totals_sum(&(*stall)->spent) });
	add_pauses(recording, &bands);
	vec_sort(&bands, compare_bands);

	size_t count = MIN(bands.count, MAX(most_waits / WAITS_A_BAND, FEWEST_BANDS));
	size_t left_out = bands.count - count;

	pack_number(pack, count);
	for (size_t i = 0; i < count; i++) {
		const struct band *band = &bands.items[i];
		uint64_t from_ns = MAX(band->start_ns, recording->start_ns);
		uint64_t to_ns = MAX(MIN(band->start_ns + band->ns, recording->end_ns), from_ns);

		pack_numbers(pack, !band->stall, from_ns - recording->start_ns,
			     to_ns - recording->start_ns, band->ns);
		if (band->stall)
			pack_numbers(pack, band->stall->thread, 0, 0, 0, band->stall->unfinished);
		else
			pack_pause(tables, band->pause, pack);
	}
	vec_deinit(&bands);
	return left_out;
}

struct task_sum {
	struct interval during;
	uint64_t process, ns;
	uint32_t cause;
};

typedef VEC(struct task_sum) task_sum_vec;

static uint32_t cause_of_tasks(struct html_tables *tables, const struct task_waits *waits)
{
	const struct wait_graph *graph = tables->graph;
	struct html_cause cause = html_cause_of_time(graph, STATE_BLOCKED, waits->stack,
						     waits->object, waits->reason);

	cause.comm = waits->comm;
	cause.task_kind = waits->task_kind;
	cause.idle = task_waits_are_idle(waits, graph->recording->catalog);
	return html_cause_number(tables, NO_THREAD, cause);
}

/* Those of one process and cause that begin in the same grain become one. */
static void sum_task_samples(struct html_tables *tables, uint64_t grain_ns, task_sum_vec *sums)
{
	CLEANUP(key_index_deinit) struct key_index index = { 0 };

	sums->count = 0;
	vec_for_each(sample, &tables->graph->timeline->task_samples) {
		uint32_t cause = cause_of_tasks(tables, &sample->waits);
		uint64_t process = key_of_two(sample->waits.source, sample->waits.pid);
		uint64_t grain =
			(sample->during.from_ns - tables->graph->recording->start_ns) / grain_ns;
		struct task_sum *sum =
			keyed_item(sums, &index, process, hash_mix(hash_mix(0, cause), grain));

		if (!sum->cause)
			*sum = (struct task_sum){ .during = sample->during,
						  .process = process,
						  .cause = cause };
		sum->during.from_ns = MIN(sum->during.from_ns, sample->during.from_ns);
		sum->during.to_ns = MAX(sum->during.to_ns, sample->during.to_ns);
		sum->ns += sample->waits.ns;
	}
}

void html_task_samples_pack(struct html_tables *tables, size_t most_waits, html_pack *pack)
{
	const struct recording *recording = tables->graph->recording;
	uint64_t duration_ns = recording->end_ns - recording->start_ns;
	task_sum_vec sums = { 0 };

	sum_task_samples(tables, 1, &sums);
	for (uint64_t grain_ns = NS_PER_S; sums.count > most_waits && grain_ns <= duration_ns;)
		sum_task_samples(tables, grain_ns *= 2, &sums);
	pack_number(pack, sums.count);
	vec_for_each(sum, &sums)
		pack_numbers(pack, sum->during.from_ns - recording->start_ns,
			     sum->during.to_ns - recording->start_ns, sum->process, sum->cause,
			     sum->ns);
	vec_deinit(&sums);
}

#include "output/html/html_plan.h"

#include <sys/param.h>

/* The page lists this many steps of a path. */
enum {
	MOST_STEPS = 12
};

/* The segments of a path that have one thread, state, stack and object. */
struct listed_step {
	const struct path_segment *longest;
	uint64_t ns;
};

typedef VEC(struct listed_step) step_list;

static bool same_step(const struct path_segment *a, const struct path_segment *b)
{
	return a->thread == b->thread && a->state == b->state && a->stack == b->stack &&
	       a->object == b->object;
}

static int compare_steps(const void *left, const void *right)
{
	const struct listed_step *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->longest->start_ns, b->longest->start_ns);
}

/* `numbers` counts from 1; steps that share a key take the next ones. */
static struct listed_step *step_of(const struct path_segment *segment, step_list *steps,
				   struct map *numbers)
{
	uint64_t key = hash_mix(hash_mix(segment->thread, 0),
				(uint64_t)segment->stack << 32 | segment->object);

	for (size_t number; steps->count && (number = map_get(numbers, key)); key++)
		if (same_step(steps->items[number - 1].longest, segment))
			return &steps->items[number - 1];

	struct listed_step *step = vec_add(steps);

	step->longest = segment;
	map_put(numbers, key, steps->count);
	return step;
}

static void collect_steps(const struct critical_path *path, step_list *steps)
{
	struct map numbers = { 0 };

	vec_for_each(segment, &path->segments) {
		struct listed_step *step = step_of(segment, steps, &numbers);

		step->ns += segment->duration_ns;
		if (segment->duration_ns > step->longest->duration_ns)
			step->longest = segment;
	}
	vec_sort(steps, compare_steps);
	map_deinit(&numbers);
}

static uint32_t cause_of_segment(struct html_tables *tables, const struct path_segment *segment)
{
	const struct thread *thread = &tables->graph->recording->threads.items[segment->thread];
	struct html_cause cause =
		html_cause_of_time(tables->graph, MIN(segment->state, STATE_BLOCKED),
				   segment->stack, segment->object, segment->reason);

	if (segment->wait)
		cause = html_cause_of_wait(tables->graph, segment->wait);
	else if (segment->comm == thread->comm)
		cause.label = thread->label;
	cause.comm = segment->comm;
	return html_cause_number(tables, segment->thread, cause);
}

static void pack_steps(const struct critical_path *path, uint64_t start_ns,
		       struct html_tables *tables, html_pack *pack)
{
	step_list steps = { 0 };

	collect_steps(path, &steps);
	pack_number(pack, MIN(steps.count, MOST_STEPS));
	for (size_t i = 0; i < MIN(steps.count, MOST_STEPS); i++) {
		const struct path_segment *segment = steps.items[i].longest;

		pack_numbers(pack, segment->thread, steps.items[i].ns,
			     segment->start_ns + segment->duration_ns / 2 - start_ns,
			     html_text_number(tables, path_state_name(segment->state)),
			     html_text_number(tables, path_stop_name(segment->stop)),
			     cause_of_segment(tables, segment));
	}
	vec_deinit(&steps);
}

void html_pack_stays(const struct critical_path *path, html_pack *pack)
{
	const struct path_segment *segments = path->segments.items;
	html_pack stays = { 0 };
	uint64_t count = 0, ns = 0;

	for (size_t i = 0; i < path->segments.count; i++) {
		ns += segments[i].duration_ns;
		if (i + 1 < path->segments.count && segments[i + 1].thread == segments[i].thread)
			continue;
		pack_numbers(&stays, segments[i].thread, ns);
		count++;
		ns = 0;
	}
	pack_number(pack, count);
	pack_append(pack, &stays);
	vec_deinit(&stays);
}

static uint32_t add_path(struct html_plan *plan, const struct wait_graph *graph,
			 struct html_tables *tables, const struct wait *wait, size_t *walked)
{
	const struct wait *last = wait_last_part(graph, wait);

	/* The page never picks an earlier part, unless the filters have left out the last. */
	if (wait_awaited_thread(graph, wait) == NO_THREAD || (wait != last && !last->other_name))
		return FATE_OWN_PATH;
	if (plan->paths.count > plan->most_path_bytes || *walked > MOST_SEGMENTS_WALKED)
		return FATE_PATH_LEFT_OUT;

	CLEANUP(critical_path_deinit) struct critical_path path = { 0 };
	size_t size_before = plan->paths.count;
	uint64_t start_ns = html_first_part(graph, wait)->start_ns;

	critical_path_find(&path, graph, wait->thread, start_ns, wait_over_ns(wait));
	*walked += path.segments.count;
	html_pack_stays(&path, &plan->paths);
	if (plan->paths.count - size_before > MOST_BYTES_A_PATH) {
		plan->paths.count = size_before;
		return FATE_PATH_LEFT_OUT;
	}
	pack_steps(&path, start_ns, tables, &plan->paths);
	return FATE_FIRST_PATH + plan->path_count++;
}

struct ranked_wait {
	uint64_t length_ns, start_ns;
	const struct wait *wait;
};

static int compare_waits(const void *left, const void *right)
{
	const struct ranked_wait *a = left, *b = right;

	return COMPARE(b->length_ns, a->length_ns)
		       ?: COMPARE(a->start_ns, b->start_ns)
			  ?: COMPARE(a->wait->thread, b->wait->thread);
}

void html_plan_init(struct html_plan *plan, const struct wait_graph *graph,
		    struct html_tables *tables, size_t most_waits)
{
	size_t thread_count = graph_thread_count(graph), walked = 0;
	VEC(struct ranked_wait) ranking = { 0 };

	for (thread_index thread = 0; thread < thread_count; thread++) {
		if (!graph->recording->threads.items[thread].selected)
			continue;
		vec_for_each(wait, &graph_lane(graph, thread)->waits)
			if (!wait->other_name)
				vec_push(
					&ranking,
					(struct ranked_wait){
						.length_ns = wait_over_ns(wait) -
							     html_first_part(graph, wait)->start_ns,
						.start_ns = wait->start_ns,
						.wait = wait });
	}
	vec_sort(&ranking, compare_waits);

	*plan = (struct html_plan){
		.fates = xcalloc(graph->first_wait[thread_count], sizeof(*plan->fates)),
		.wait_count = ranking.count,
		.most_path_bytes = most_waits * PATH_BYTES_A_WAIT,
	};
	for (size_t rank = 0; rank < ranking.count; rank++) {
		const struct wait *wait = ranking.items[rank].wait;
		uint32_t fate = rank < most_waits ? add_path(plan, graph, tables, wait, &walked)
						  : FATE_MERGED;

		plan->fates[wait_number(graph, wait)] = fate;
		plan->left_out_count += fate == FATE_PATH_LEFT_OUT;
		if (fate == FATE_MERGED && !plan->merged_count++)
			plan->longest_merged_ns = ranking.items[rank].length_ns;
	}
	vec_deinit(&ranking);
}

void html_plan_deinit(struct html_plan *plan)
{
	free(TAKE(plan->fates));
	vec_deinit(&plan->paths);
}

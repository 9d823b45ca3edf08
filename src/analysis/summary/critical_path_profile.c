#include "analysis/classify/idle.h"
#include "analysis/graph/critical_path.h"
#include "analysis/graph/path_ends.h"
#include "analysis/summary/profile.h"

struct builder {
	const struct wait_graph *graph;
	struct profile *profile;
	const struct filter *filter;
	const struct idle_rule *left_out; /* NULL without --no-idle */
	stack_id unsampled;
	struct critical_path path;
	const struct path_end *end; /* that is being added */
};

static void add(const struct builder *builder, const struct sample *share)
{
	if (!share->weight_ns || !filter_has_state(builder->filter, share->state))
		return;

	struct profile_key key = profile_key_of(builder->graph->recording, share->thread,
						share->comm, share->stack ?: builder->unsampled);

	key.state = share->state;
	key.reason = share->state == STATE_BLOCKED ? share->reason : REASON_NONE;
	profile_add(builder->profile, &key, share->weight_ns * builder->end->paths);
}

/* Time that the thread spent waiting for another is not idle, whatever that one did. */
static bool is_left_out(const struct builder *builder, const struct sample *sample)
{
	return builder->end->own &&
	       (sample->other_name ||
		(builder->left_out && sample_is_idle(builder->left_out, sample)));
}

/* Of the selected thread's own running. Without a sample, only its stretch can tell. */
static bool has_other_name(const struct builder *builder, const struct path_segment *segment)
{
	const struct lane *lane = graph_lane(builder->graph, segment->thread);

	if (!filter_goes_by_names(builder->filter) || !builder->end->own || segment->wait)
		return false;
	if (segment->stack && !builder->filter->containers.count)
		return !filter_has_names(builder->filter, builder->graph->recording->catalog,
					 segment->comm, 0);

	struct stretch stretch;

	return lane_stretch_at(lane, segment->start_ns, &stretch) && stretch.other_name;
}

/* Shares out one state's time among the samples of that state inside the segment. */
static void add_sampled(const struct builder *builder, const struct path_segment *segment,
			enum state state)
{
	const struct lane *lane = graph_lane(builder->graph, segment->thread);
	size_t first = lane_sample_at(lane, segment->start_ns);
	size_t end = lane_sample_at(lane, segment->start_ns + segment->duration_ns);
	uint64_t left_ns = segment->spent.ns[state], left_weight = 0;

	for (size_t i = first; i < end; i++)
		if (lane->samples.items[i].state == state && !lane->samples.items[i].made_up)
			left_weight += lane->samples.items[i].weight_ns;
	for (size_t i = first; i < end; i++) {
		const struct sample *sample = &lane->samples.items[i];

		if (sample->state != state || sample->made_up)
			continue;

		struct sample share = *sample;

		share.weight_ns = proportion(left_ns, sample->weight_ns, left_weight);
		if (!is_left_out(builder, sample))
			add(builder, &share);
		left_ns -= share.weight_ns;
		left_weight -= sample->weight_ns;
	}
	if (has_other_name(builder, segment))
		return;
	add(builder, &(struct sample){ .weight_ns = left_ns,
				       .thread = segment->thread,
				       .comm = segment->comm,
				       .state = state });
}

static void add_segment(const struct builder *builder, const struct path_segment *segment)
{
	for (enum state state = 0; state < STATE_COUNT; state++) {
		if (!segment->spent.ns[state])
			continue;
		if (segment->state != (uint8_t)state) {
			add_sampled(builder, segment, state);
			continue;
		}
		if (has_other_name(builder, segment))
			continue;
		add(builder, &(struct sample){ .weight_ns = segment->spent.ns[state],
					       .thread = segment->thread,
					       .comm = segment->comm,
					       .stack = segment->stack,
					       .state = state,
					       .reason = segment->reason });
	}
}

static void add_end(void *context, const struct path_end *end)
{
	struct builder *builder = context;

	builder->end = end;
	critical_path_find_own(&builder->path, builder->graph, end->thread, end->interval);
	vec_for_each(segment, &builder->path.segments)
		if (!end->own || segment->stop != STOP_NOT_RECORDED)
			add_segment(builder, segment);
}

static void add_starts(const struct builder *builder, thread_index index, thread_intervals *starts)
{
	const struct idle_rule *left_out = builder->left_out;
	const struct thread *thread = &builder->graph->recording->threads.items[index];
	uint64_t from_ns = thread->first_ns;

	vec_for_each(wait, &graph_lane(builder->graph, index)->waits) {
		if (!wait->other_name &&
		    (!left_out || !idle_rule_verdicts(left_out)[wait_number(builder->graph, wait)]))
			continue;
		vec_push(starts, (struct thread_interval){ index, { from_ns, wait->start_ns } });
		from_ns = wait_over_ns(wait);
	}
	vec_push(starts, (struct thread_interval){ index, { from_ns, thread->last_ns } });
}

static struct error *load(struct profile *profile, struct timeline *timeline,
			  const struct input *input)
{
	CLEANUP(wait_graph_deinit) struct wait_graph graph = { 0 };

	TRY(wait_graph_load(&graph, timeline, input));

	struct idle_rule *left_out = input->filter.no_idle ? idle_rule_create(&graph) : NULL;
	struct builder builder = {
		.graph = &graph,
		.profile = profile,
		.filter = &input->filter,
		.left_out = left_out,
		.unsampled = catalog_add_marker(timeline->recording.catalog, 0, MARKER_UNSAMPLED),
	};
	thread_intervals starts = { 0 };

	for (thread_index i = 0; i < graph_thread_count(&graph); i++)
		if (timeline->recording.threads.items[i].selected)
			add_starts(&builder, i, &starts);
	path_ends_each(&graph, &starts, add_end, &builder);
	vec_deinit(&starts);
	critical_path_deinit(&builder.path);
	idle_rule_destroy(left_out);
	return NULL;
}

struct error *critical_path_profile_load(struct profile *profile, struct recording *recording,
					 const struct input *input)
{
	CLEANUP(timeline_deinit) struct timeline timeline = { 0 };
	struct error *error = load(profile, &timeline, input);

	*recording = timeline.recording;
	timeline.recording = (struct recording){ 0 };
	return error;
}

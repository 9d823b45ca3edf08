#include "analysis/findings/wait_findings.h"

#include <ctype.h>

#include "analysis/findings/suggestion.h"
#include "analysis/findings/wording.h"

enum {
	PLACES_MAX = 8,
	/* Of a place's waits about so many are followed, and fewer if their paths are long. */
	PATHS_PER_PLACE = 200,
	SEGMENTS_PER_PLACE = 100000,
	EVIDENCE_FRAMES = 8,
};

struct place {
	const struct wait_group *group;
	struct story story;
	uint64_t unfollowed_ns;
	size_t segments;
	unsigned links; /* on the way to its main cause */
	bool told;
};

struct builder {
	const struct summary *summary;
	const struct wait_graph *graph;
	struct place places[PLACES_MAX];
	size_t count;
	struct critical_path path;
};

static struct place *place_at(struct builder *builder, stack_id stack, enum reason reason)
{
	for (size_t i = 0; i < builder->count; i++)
		if (graph_place(builder->graph, builder->places[i].group->stack) ==
			    graph_place(builder->graph, stack) &&
		    builder->places[i].group->reason == reason)
			return &builder->places[i];
	return NULL;
}

/* Picks waits with a probability in proportion to their length, and weighs them back. */
static void follow_share(void *context, const struct wait_share *share)
{
	struct builder *builder = context;
	struct place *place = share->wait && share->blocked_ns && !share->idle
				      ? place_at(builder, share->cause.stack, share->cause.reason)
				      : NULL;

	if (!place || place->segments > SEGMENTS_PER_PLACE)
		return;

	uint64_t ns = share->blocked_ns + share->runnable_ns;
	uint64_t step_ns =
		(group_total_ns(place->group) - place->group->sampled_ns) / PATHS_PER_PLACE;

	if (ns < step_ns) {
		place->unfollowed_ns += ns;
		if (place->unfollowed_ns < step_ns)
			return;
		place->unfollowed_ns -= step_ns;
	}
	critical_path_find(&builder->path, builder->graph, share->thread, share->wait->start_ns,
			   share->wait->start_ns + ns);
	place->segments += builder->path.segments.count + builder->path.links.count;
	story_add(&place->story, &builder->path, ns < step_ns ? ratio_of(step_ns, ns) : 1);
}

static const struct story_node *next_on_chain(const struct story *story,
					      const struct story_node *node)
{
	return node->kind == STORY_STEP ? NULL : story_first_child(story, node);
}

/* Whether most of the place's time passes through the other. */
static bool leads_to(const struct place *place, const struct place *other)
{
	const struct story *story = &place->story;

	for (const struct story_node *node = story_root(story);
	     (node = next_on_chain(story, node));)
		if (graph_place(story->graph, node->stack) ==
			    graph_place(story->graph, other->group->stack) &&
		    node->ns > story_root(story)->ns / 2 && node->state != PATH_RUNNABLE)
			return true;
	return false;
}

/* A chain is told from its far end, where the delay is felt. */
static struct place *head_of(struct builder *builder, struct place *cause)
{
	struct place *head = cause;

	for (struct place *place = builder->places; place < builder->places + builder->count;
	     place++)
		if (!place->told && place->links > head->links && leads_to(place, cause) &&
		    group_total_ns(place->group) >= group_total_ns(cause->group) / 4)
			head = place;
	return head;
}

static char *word_title(const struct wait_graph *graph, const struct wait_group *group)
{
	const struct recording *recording = graph->recording;
	struct cause cause = { .stack = group->stack,
			       .object = group->several_objects ? 0 : group->object,
			       .reason = group->reason };
	bool queued = group->runnable_ns > group_total_ns(group) / 4;
	AUTO_FREE char *deed =
		word_wait(graph, &cause, queued ? group->blocked_ns : group_total_ns(group));
	uint64_t count = group_count(group);
	char *text = NULL;

	if (group->threads.count == 1)
		text = word_thread(recording, group->threads.latest, group->threads.comm);
	else
		text = xasprintf("%s %s%sthreads", format_count(group->threads.count).text,
				 catalog_string(recording->catalog, group->threads.comm),
				 group->threads.comm ? " " : "");
	text_append(&text, " %s", deed);
	if (queued)
		text_append(&text, ", and then %s for a CPU",
			    format_duration(group->runnable_ns).text);
	if (count > 1)
		text_append(&text, ": %s%s waits of up to %s", group->sampled_ns ? "about " : "",
			    format_count(count).text, format_duration(group->max_ns).text);
	text_append(&text, ".");
	return text;
}

/* NULL if nothing is known. */
static char *word_cause(const struct story *story)
{
	const struct story_node *root = story_root(story), *cause = NULL;
	uint64_t blocked_ns = 0;

	for (const struct story_node *node = story_first_child(story, root); node;
	     node = story_next_sibling(story, node)) {
		if (node->state != PATH_BLOCKED)
			continue;
		cause = cause ?: node;
		blocked_ns += node->ns;
	}
	if (!cause || !cause->wait)
		return NULL;
	if (cause->kind == STORY_LINK)
		return word_sequel(story, cause, root->ns);

	char *text = word_ending(story, cause);

	if (text[0] && cause->ns < blocked_ns - blocked_ns / 10)
		text_append(&text, " (%s of the time)", format_share(cause->ns, root->ns).text);
	return text;
}

static void add_cause(struct finding *finding, const struct place *place)
{
	AUTO_FREE char *text = word_cause(&place->story);

	if (place->group->sampled_ns > group_total_ns(place->group) / 2)
		vec_push(
			&finding->evidence,
			xstrdup("These waits are mostly under the threshold, so what ended them is "
				"not known; a lower --threshold would show it."));
	else if (text && text[0])
		vec_push(&finding->evidence, xasprintf("%c%s.", toupper(text[0]), text + 1));
}

static void add_evidence(struct finding *finding, const struct builder *builder,
			 const struct place *place)
{
	const struct wait_group *group = place->group;
	AUTO_FREE char *stack = word_stack(builder->graph, group->stack, EVIDENCE_FRAMES);
	struct cause cause = { .stack = group->stack, .reason = group->reason };
	bool sleeps = cause_purpose(builder->graph, &cause) == REASON_SLEEP;

	if (!sleeps)
		add_cause(finding, place);
	if (!sleeps && group->several_objects && group->object)
		vec_push(&finding->evidence,
			 xasprintf("Longest on %s.",
				   catalog_object_text(builder->graph->recording->catalog,
						       group->object)));
	if (group->behind_ns >= group_total_ns(group) / 10)
		vec_push(&finding->evidence,
			 xasprintf("Other threads were held up behind it for %s.",
				   format_duration(group->behind_ns).text));
	vec_push(&finding->evidence, xasprintf("Stack: %s", stack));
}

static void add_command(struct finding *finding, const struct wait_graph *graph,
			const struct wait_group *group, const struct input *input)
{
	const struct wait *wait = group->longest;

	finding->thread = wait ? wait->thread : group->threads.latest;

	struct thread *thread = &graph->recording->threads.items[finding->thread];
	struct interval whole = wait ? wait_whole(graph, wait)
				     : (struct interval){ thread->first_ns, thread->last_ns };
	struct input one_thread = *input;

	finding->from_ns = whole.from_ns;
	finding->to_ns = whole.to_ns;
	if (wait && group->sampled_ns <= group_total_ns(group) / 2) {
		finding->command =
			word_why_command(input, graph->recording, finding->thread, whole);
		return;
	}
	one_thread.filter = (struct filter){ .tids = { &thread->tid, 1, 1 },
					     .from = input->filter.from,
					     .to = input->filter.to };
	finding->command =
		word_filtered_command(&one_thread, graph->recording, "flame", "-o flame.svg");
}

static void choose_places(struct builder *builder, uint64_t least_ns)
{
	vec_for_each(group, &builder->summary->waits.places) {
		if (builder->count == PLACES_MAX || group->idle || group_delay_ns(group) < least_ns)
			break;
		/* Time on the run queue has a finding of its own. */
		if (!group->blocked_ns || group->blocked_ns + group->behind_ns < least_ns ||
		    !builder->graph->traits[group->stack].depth ||
		    deadlocks_contain(&builder->summary->deadlocks, group->longest))
			continue;
		builder->places[builder->count].group = group;
		story_init(&builder->places[builder->count++].story, builder->graph);
	}
	if (builder->count)
		selection_each_wait(&builder->summary->selection, follow_share, builder);
	for (struct place *place = builder->places; place < builder->places + builder->count;
	     place++) {
		story_finish(&place->story);
		for (const struct story_node *node = story_root(&place->story);
		     (node = next_on_chain(&place->story, node));)
			place->links++;
	}
}

void wait_findings_add(struct findings *findings, const struct summary *summary,
		       const struct input *input, uint64_t least_ns)
{
	struct builder builder = { .summary = summary, .graph = summary->graph };

	choose_places(&builder, least_ns);
	for (struct place *cause = builder.places; cause < builder.places + builder.count;
	     cause++) {
		if (cause->told)
			continue;

		struct place *head = head_of(&builder, cause);
		struct finding *finding = vec_add(&findings->list);

		finding->kind = "wait";
		finding->weight_ns = group_delay_ns(cause->group);
		finding->title = word_title(builder.graph, head->group);
		add_evidence(finding, &builder, head);
		add_command(finding, builder.graph, head->group, input);
		head->told = true;
		for (size_t i = 0; i < builder.count; i++)
			builder.places[i].told |= leads_to(head, &builder.places[i]);
	}
	for (size_t i = 0; i < builder.count; i++)
		story_deinit(&builder.places[i].story);
	critical_path_deinit(&builder.path);
}

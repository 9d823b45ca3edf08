#include "analysis/graph/story.h"

void story_init(struct story *story, const struct wait_graph *graph)
{
	*story = (struct story){ .graph = graph };
	keyed_item(&story->nodes, &story->index, UINT64_MAX, UINT64_MAX)->kind = STORY_ROOT;
}

void story_deinit(struct story *story)
{
	vec_deinit(&story->nodes);
	key_index_deinit(&story->index);
}

string_id story_awaited_comm(const struct story *story, const struct story_node *node)
{
	const struct thread *threads = story->graph->recording->threads.items;

	if (node->stop == STOP_OUTSIDE)
		return node->wait->waker.task.comm;
	return node->awaited == NO_THREAD ? 0 : threads[node->awaited].comm;
}

/* For two pieces of one node. */
static bool await_the_same(const struct story_node *a, const struct story_node *b)
{
	if (a->stop == STOP_OUTSIDE && b->stop == STOP_OUTSIDE)
		return a->wait->waker.task.tid == b->wait->waker.task.tid;
	return a->awaited == b->awaited;
}

static enum story_ending ending_of(const struct wait_graph *graph, const struct wait *wait)
{
	unsigned activity = graph->traits[wait->waker.stack].kernel_activity;

	if (wait->lock_owner != NO_THREAD &&
	    (wait->waker.kind != WAKER_THREAD || activity & KERNEL_SIGNALS))
		return ENDING_STILL_HELD;
	if (activity & KERNEL_EXITS)
		return ENDING_EXIT;
	if (wait_is_for_lock(graph, wait) &&
	    !(activity & KERNEL_SIGNALS && wait->cause.reason == REASON_FUTEX))
		return ENDING_RELEASE;
	if (activity & KERNEL_SIGNALS)
		return ENDING_SIGNAL;
	if (activity & KERNEL_SENDS && wait->cause.reason != REASON_POLL)
		return ENDING_WRITE;
	return ENDING_WAKE;
}

/* Adds the piece to its like under the same parent, and returns that node's number. A node is
 * worded after its longest piece, so waits that ended in different ways stay apart. */
static uint32_t merge(struct story *story, const struct story_node *piece, stack_id place)
{
	const struct wait *wait = piece->state == PATH_BLOCKED ? piece->wait : NULL;
	enum story_ending ending = wait ? ending_of(story->graph, wait) : ENDING_WAKE;
	uint64_t how = key_of_two(ending, wait ? wait->waker.source : 0);
	const struct catalog *catalog = story->graph->recording->catalog;
	uint64_t who = key_of_family(catalog_string(catalog, piece->comm));
	uint64_t whom = key_of_family(catalog_string(catalog, story_awaited_comm(story, piece)));
	uint32_t kind = piece->kind | piece->state << 4 | piece->stop << 8 | piece->reason << 16;
	struct story_node *node =
		keyed_item(&story->nodes, &story->index, key_of_two(piece->parent, kind),
			   hash_mix(hash_mix(hash_mix(hash_mix(0, who), whom), how), place));
	struct story_node before = *node;

	if (!before.kind || piece->ns > before.longest_ns) {
		*node = *piece;
		node->ending = ending;
		node->longest_ns = piece->ns;
	}
	node->ns = before.ns + piece->ns;
	node->spent = before.spent;
	totals_add(&node->spent, &piece->spent);
	if (before.kind) {
		node->convoy = before.convoy;
		node->several_names = before.several_names || before.comm != piece->comm;
		node->several_awaited_names =
			before.several_awaited_names ||
			story_awaited_comm(story, &before) != story_awaited_comm(story, piece);
		node->several_threads = before.several_threads || before.thread != piece->thread;
		node->several_awaited = before.several_awaited || !await_the_same(&before, piece);
		node->several_objects = before.several_objects || before.object != piece->object;
	}
	return node - story->nodes.items;
}

static bool is_same_queue(const struct story *story, const struct story_node *outer,
			  const struct wait *wait)
{
	const struct wait_graph *graph = story->graph;
	bool same_object = outer->object == wait->cause.object;

	if (outer->kind != STORY_LINK)
		return false;
	if (same_object && outer->object && wait->cause.reason == REASON_FUTEX)
		return true;
	return wait_is_for_lock(graph, wait) &&
	       (same_object || !cause_names_its_lock(graph, &wait->cause)) &&
	       graph_place(graph, outer->stack) == graph_place(graph, wait->cause.stack);
}

static uint32_t add_link(struct story *story, const struct path_link *link, uint32_t parent,
			 double scale)
{
	const struct wait *wait = link->wait;
	struct story_node piece = {
		.ns = scaled(link->to_ns - link->from_ns, scale),
		.parent = parent,
		.kind = STORY_BIRTH,
		.state = PATH_BLOCKED,
		.wait = wait,
		.thread = link->waiter,
		.awaited = link->awaited,
		.comm = story->graph->recording->threads.items[link->waiter].comm,
	};

	if (wait && is_same_queue(story, &story->nodes.items[parent], wait)) {
		story->nodes.items[parent].convoy = true;
		return parent;
	}
	if (wait) {
		piece.kind = STORY_LINK;
		piece.reason = wait->cause.reason;
		piece.comm = wait->comm;
		piece.object = wait->cause.object;
		piece.stack = story->graph->traits[wait->cause.stack].by_name;
	}
	return merge(story, &piece, graph_place(story->graph, piece.stack));
}

static void add_step(struct story *story, const struct path_segment *segment, uint32_t parent,
		     double scale)
{
	bool has_place = segment->state == PATH_BLOCKED || segment->state == PATH_MIXED;
	struct story_node piece = {
		.ns = scaled(segment->duration_ns, scale),
		.parent = parent,
		.kind = STORY_STEP,
		.state = segment->state,
		.reason = segment->reason,
		.stop = segment->stop,
		.wait = segment->wait,
		.thread = segment->thread,
		.awaited = NO_THREAD,
		.comm = segment->comm,
		.object = has_place ? segment->object : 0,
		.stack = segment->stack,
	};

	for (enum state state = 0; state < STATE_COUNT; state++)
		piece.spent.ns[state] = scaled(segment->spent.ns[state], scale);
	story->nodes.items[0].ns += piece.ns;
	piece.parent = merge(story, &piece, has_place ? graph_place(story->graph, piece.stack) : 0);
	if (segment->state != PATH_ON_CPU || !segment->stack)
		return;
	piece.kind = STORY_CPU_STACK;
	piece.stack = graph_place(story->graph, segment->stack);
	merge(story, &piece, piece.stack);
}

void story_add(struct story *story, const struct critical_path *path, double scale)
{
	AUTO_FREE uint32_t *node_of_link = xcalloc(path->links.count + 1, sizeof(*node_of_link));

	for (size_t i = 0; i < path->links.count; i++) {
		const struct path_link *link = &path->links.items[i];

		node_of_link[i] = add_link(
			story, link, link->outer == NO_LINK ? 0 : node_of_link[link->outer], scale);
	}
	vec_for_each(segment, &path->segments)
		add_step(story, segment, segment->link == NO_LINK ? 0 : node_of_link[segment->link],
			 scale);
}

static int compare_shortest_first(const void *left, const void *right, void *context)
{
	const struct story_node *nodes = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(nodes[a].ns, nodes[b].ns) ?: COMPARE(b, a);
}

void story_finish(struct story *story)
{
	struct story_node *nodes = story->nodes.items;
	size_t count = story->nodes.count - 1;
	AUTO_FREE uint32_t *order = xcalloc(count + 1, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		order[i] = i + 1;
	qsort_r(order, count, sizeof(*order), compare_shortest_first, nodes);
	for (size_t i = 0; i < count; i++) {
		struct story_node *node = &nodes[order[i]];

		node->next_sibling = nodes[node->parent].first_child;
		nodes[node->parent].first_child = order[i];
	}
}

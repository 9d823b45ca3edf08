#include "analysis/graph/path_tree.h"

void path_tree_init(struct path_tree *tree, const struct wait_graph *graph)
{
	*tree = (struct path_tree){ .graph = graph };
	keyed_item(&tree->nodes, &tree->index, UINT64_MAX, UINT64_MAX)->kind = NODE_ROOT;
}

void path_tree_deinit(struct path_tree *tree)
{
	vec_deinit(&tree->nodes);
	key_index_deinit(&tree->index);
}

string_id path_tree_awaited_comm(const struct path_tree *tree, const struct path_node *node)
{
	const struct thread *threads = tree->graph->recording->threads.items;

	if (node->stop == STOP_OUTSIDE)
		return node->wait->waker->task.comm;
	return node->awaited == NO_THREAD ? 0 : threads[node->awaited].comm;
}

/* For two pieces of one node. */
static bool await_the_same(const struct path_node *a, const struct path_node *b)
{
	if (a->stop == STOP_OUTSIDE && b->stop == STOP_OUTSIDE)
		return a->wait->waker->task.tid == b->wait->waker->task.tid;
	return a->awaited == b->awaited;
}

enum wait_ending wait_ending_of(const struct wait_graph *graph, const struct wait *wait)
{
	unsigned activity = graph->traits[wait->waker->stack].kernel_activity;

	if (wait->waiter->lock_owner != NO_THREAD &&
	    (wait->waker->kind != WAKER_THREAD || activity & KERNEL_SIGNALS))
		return ENDING_STILL_HELD;
	if (activity & KERNEL_EXITS)
		return ENDING_EXIT;
	if (wait_is_for_lock(graph, wait) &&
	    !(activity & KERNEL_SIGNALS && wait->waiter->cause.reason == REASON_FUTEX))
		return ENDING_RELEASE;
	if (activity & KERNEL_SIGNALS)
		return ENDING_SIGNAL;
	if (activity & KERNEL_SENDS && wait->waiter->cause.reason != REASON_POLL)
		return ENDING_WRITE;
	return ENDING_WAKE;
}

/* Adds the piece to its like under the same parent, and returns that node's number. A node is
 * worded after its longest piece, so waits that ended in different ways stay apart. */
static uint32_t merge(struct path_tree *tree, const struct path_node *piece, stack_id place)
{
	const struct wait *wait = piece->state == PATH_BLOCKED ? piece->wait : NULL;
	enum wait_ending ending = wait ? wait_ending_of(tree->graph, wait) : ENDING_WAKE;
	uint64_t how = key_of_two(ending, wait ? wait->waker->source : 0);
	const struct catalog *catalog = tree->graph->recording->catalog;
	uint64_t who = key_of_family(catalog_string(catalog, piece->comm));
	uint64_t whom = key_of_family(catalog_string(catalog, path_tree_awaited_comm(tree, piece)));
	uint32_t kind = piece->kind | piece->state << 4 | piece->stop << 8 | piece->reason << 16;
	struct path_node *node =
		keyed_item(&tree->nodes, &tree->index, key_of_two(piece->parent, kind),
			   hash_mix(hash_mix(hash_mix(hash_mix(0, who), whom), how), place));
	struct path_node before = *node;

	if (!before.kind || piece->ns > before.longest_ns) {
		*node = *piece;
		node->ending = ending;
		node->longest_ns = piece->ns;
	}
	node->ns = before.ns + piece->ns;
	node->sample = node->sample ?: before.sample ?: piece->sample;
	node->spent = before.spent;
	totals_add(&node->spent, &piece->spent);
	if (before.kind) {
		node->convoy = before.convoy;
		node->several_names = before.several_names || before.comm != piece->comm;
		node->several_awaited_names =
			before.several_awaited_names || path_tree_awaited_comm(tree, &before) !=
								path_tree_awaited_comm(tree, piece);
		node->several_threads = before.several_threads || before.thread != piece->thread;
		node->several_awaited = before.several_awaited || !await_the_same(&before, piece);
		node->several_objects = before.several_objects || before.object != piece->object;
	}
	return node - tree->nodes.items;
}

static bool is_same_queue(const struct path_tree *tree, const struct path_node *outer,
			  const struct wait *wait)
{
	const struct wait_graph *graph = tree->graph;
	bool same_object = outer->object == wait->waiter->cause.object;

	if (outer->kind != NODE_LINK)
		return false;
	if (same_object && outer->object && wait->waiter->cause.reason == REASON_FUTEX)
		return true;
	return wait_is_for_lock(graph, wait) &&
	       (same_object || !cause_names_its_lock(graph, &wait->waiter->cause)) &&
	       graph_place(graph, outer->stack) == graph_place(graph, wait->waiter->cause.stack);
}

static uint32_t add_link(struct path_tree *tree, const struct path_link *link, uint32_t parent,
			 double scale)
{
	const struct wait *wait = link->wait;
	struct path_node piece = {
		.ns = scaled(link->to_ns - link->from_ns, scale),
		.parent = parent,
		.kind = NODE_BIRTH,
		.state = PATH_BLOCKED,
		.wait = wait,
		.thread = link->waiter,
		.awaited = link->awaited,
		.comm = tree->graph->recording->threads.items[link->waiter].comm,
	};

	if (wait && is_same_queue(tree, &tree->nodes.items[parent], wait)) {
		tree->nodes.items[parent].convoy = true;
		return parent;
	}
	if (wait) {
		piece.kind = NODE_LINK;
		piece.reason = wait->waiter->cause.reason;
		piece.comm = wait->waiter->comm;
		piece.object = wait->waiter->cause.object;
		piece.stack = tree->graph->traits[wait->waiter->cause.stack].by_name;
	}
	return merge(tree, &piece, graph_place(tree->graph, piece.stack));
}

static void add_step(struct path_tree *tree, const struct path_segment *segment, uint32_t parent,
		     double scale)
{
	bool has_place = segment->state == PATH_BLOCKED || segment->state == PATH_MIXED;
	struct path_node piece = {
		.ns = scaled(segment->duration_ns, scale),
		.parent = parent,
		.kind = NODE_STEP,
		.state = segment->state,
		.reason = segment->reason,
		.stop = segment->stop,
		.wait = segment->wait,
		.sample = segment->sample,
		.thread = segment->thread,
		.awaited = NO_THREAD,
		.comm = segment->comm,
		.object = has_place ? segment->object : 0,
		.stack = segment->stack,
	};

	for (enum state state = 0; state < STATE_COUNT; state++)
		piece.spent.ns[state] = scaled(segment->spent.ns[state], scale);
	tree->nodes.items[0].ns += piece.ns;
	piece.parent = merge(tree, &piece, has_place ? graph_place(tree->graph, piece.stack) : 0);
	if (segment->state != PATH_ON_CPU || !segment->stack)
		return;
	piece.kind = NODE_CPU_STACK;
	piece.stack = graph_place(tree->graph, segment->stack);
	merge(tree, &piece, piece.stack);
}

void path_tree_add(struct path_tree *tree, const struct critical_path *path, double scale)
{
	AUTO_FREE uint32_t *node_of_link = xcalloc(path->links.count + 1, sizeof(*node_of_link));

	for (size_t i = 0; i < path->links.count; i++) {
		const struct path_link *link = &path->links.items[i];

		node_of_link[i] = add_link(
			tree, link, link->outer == NO_LINK ? 0 : node_of_link[link->outer], scale);
	}
	vec_for_each(segment, &path->segments)
		add_step(tree, segment, segment->link == NO_LINK ? 0 : node_of_link[segment->link],
			 scale);
}

static int compare_shortest_first(const void *left, const void *right, void *context)
{
	const struct path_node *nodes = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(nodes[a].ns, nodes[b].ns) ?: COMPARE(b, a);
}

void path_tree_finish(struct path_tree *tree)
{
	struct path_node *nodes = tree->nodes.items;
	size_t count = tree->nodes.count - 1;
	AUTO_FREE uint32_t *order = xcalloc(count + 1, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		order[i] = i + 1;
	qsort_r(order, count, sizeof(*order), compare_shortest_first, nodes);
	for (size_t i = 0; i < count; i++) {
		struct path_node *node = &nodes[order[i]];

		node->next_sibling = nodes[node->parent].first_child;
		nodes[node->parent].first_child = order[i];
	}
}

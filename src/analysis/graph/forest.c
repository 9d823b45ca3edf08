#include "analysis/graph/forest.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/memory.h"

/* A tree is split into downward paths, each kept as a splay tree in order of depth. */
struct node {
	struct node *child[2];
	struct node *parent; /* in its splay tree; at the top of that, the path's parent */
	uint32_t weight;
	uint32_t hanging; /* the weight of the paths whose parent this is, and of all below them */
	uint32_t sum;     /* of both, over its splay subtree */
};

struct forest {
	struct node *nodes;
};

struct forest *forest_create(size_t count)
{
	struct forest *forest = xcalloc(1, sizeof(*forest));

	forest->nodes = xcalloc(count + 1, sizeof(*forest->nodes));
	return forest;
}

void forest_destroy(struct forest *forest)
{
	free(forest->nodes);
	free(forest);
}

static uint32_t sum_of(const struct node *node)
{
	return node ? node->sum : 0;
}

static void update(struct node *node)
{
	node->sum = node->weight + node->hanging + sum_of(node->child[0]) + sum_of(node->child[1]);
}

static bool is_top(const struct node *node)
{
	return !node->parent || (node->parent->child[0] != node && node->parent->child[1] != node);
}

static bool side_of(const struct node *node)
{
	return node->parent->child[1] == node;
}

static void rotate(struct node *node)
{
	struct node *parent = node->parent;
	bool side = side_of(node);

	if (!is_top(parent))
		parent->parent->child[side_of(parent)] = node;
	node->parent = parent->parent;
	parent->child[side] = node->child[!side];
	if (parent->child[side])
		parent->child[side]->parent = parent;
	node->child[!side] = parent;
	parent->parent = node;
	update(parent);
	update(node);
}

static void splay(struct node *node)
{
	while (!is_top(node)) {
		if (!is_top(node->parent))
			rotate(side_of(node) == side_of(node->parent) ? node->parent : node);
		rotate(node);
	}
}

/* Makes the way from the root to the node one path that ends there, with the node on top. */
static struct node *expose(struct forest *forest, uint32_t number)
{
	struct node *node = &forest->nodes[number];

	for (struct node *at = node, *below = NULL;; below = at, at = at->parent) {
		splay(at);
		at->hanging += sum_of(at->child[1]) - sum_of(below);
		at->child[1] = below;
		update(at);
		if (!at->parent)
			break;
	}
	splay(node);
	return node;
}

void forest_link(struct forest *forest, uint32_t root, uint32_t parent)
{
	struct node *lower = expose(forest, root), *upper = expose(forest, parent);

	lower->parent = upper;
	upper->hanging += lower->sum;
	update(upper);
}

void forest_cut(struct forest *forest, uint32_t node)
{
	struct node *lower = expose(forest, node);

	if (lower->child[0])
		TAKE(lower->child[0])->parent = NULL;
	update(lower);
}

void forest_set_weight(struct forest *forest, uint32_t node, uint32_t weight)
{
	struct node *exposed = expose(forest, node);

	exposed->weight = weight;
	update(exposed);
}

uint32_t forest_root(struct forest *forest, uint32_t node)
{
	struct node *root = expose(forest, node);

	while (root->child[0])
		root = root->child[0];
	splay(root);
	return root - forest->nodes;
}

uint32_t forest_weight_below(struct forest *forest, uint32_t node)
{
	return expose(forest, node)->hanging;
}

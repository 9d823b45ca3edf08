/* Critical paths folded into a tree that a person can read: under each wait, what the thread that
 * it was for did meanwhile. Equal steps of threads whose names differ at most in digits are
 * one node. */
#pragma once

#include "analysis/graph/critical_path.h"
#include "analysis/scan/keyed.h"

enum node_kind {
	NODE_ROOT,
	NODE_LINK,  /* a wait for a recorded thread, whose steps are its children */
	NODE_BIRTH, /* the time before the thread began; the children are its parent's steps */
	NODE_STEP,  /* where a path ends; on a CPU its children are its stacks */
	NODE_CPU_STACK,
};

/* How a thread ended a wait. */
enum wait_ending {
	ENDING_WAKE,
	ENDING_WRITE,
	ENDING_RELEASE,
	ENDING_SIGNAL,
	ENDING_EXIT,
	ENDING_STILL_HELD, /* the waiter gave up, or was interrupted */
};

enum wait_ending wait_ending_of(const struct wait_graph *graph, const struct wait *wait);

struct path_node {
	uint64_t ns;
	struct totals spent; /* of a step */
	/* Nodes are numbered from the root, which is 0; so 0 also means none. */
	uint32_t parent, first_child, next_sibling;
	uint8_t kind, state, reason, stop, ending;
	bool several_threads, several_awaited, several_objects;
	bool several_names, several_awaited_names;
	bool convoy; /* the lock went through other waiters first */
	/* These are of its longest piece. */
	uint64_t longest_ns;
	const struct wait *wait;
	const struct sample *sample; /* of any piece, if that has none */
	thread_index thread, awaited;
	string_id comm;
	object_id object;
	stack_id stack;
};

struct path_tree {
	const struct wait_graph *graph;
	VEC(struct path_node) nodes;
	struct key_index index;
};

void path_tree_init(struct path_tree *tree, const struct wait_graph *graph);
void path_tree_deinit(struct path_tree *tree);

/* The path counts `scale` times, for one that stands for others. */
void path_tree_add(struct path_tree *tree, const struct critical_path *path, double scale);
/* Links up the children, longest first. */
void path_tree_finish(struct path_tree *tree);

static inline const struct path_node *path_tree_root(const struct path_tree *tree)
{
	return &tree->nodes.items[0];
}

/* These return NULL where there is none. */

static inline const struct path_node *path_tree_first_child(const struct path_tree *tree,
							    const struct path_node *node)
{
	return node->first_child ? &tree->nodes.items[node->first_child] : NULL;
}

static inline const struct path_node *path_tree_next_sibling(const struct path_tree *tree,
							     const struct path_node *node)
{
	return node->next_sibling ? &tree->nodes.items[node->next_sibling] : NULL;
}

/* The name of the thread that the node waits for, recorded or not; or 0. */
string_id path_tree_awaited_comm(const struct path_tree *tree, const struct path_node *node);

/* Stacks merged into the frames of a flame graph. web/flame/flame_tree.js orders them the same way.
 */
#pragma once

#include "output/labels.h"

struct svg_node {
	uint32_t parent, label, depth;
	uint64_t weight, before; /* `before` is 0 but in a diff */
	/* Each stack counts with the larger of its weights, so what vanished still shows. */
	struct totals size;
	uint64_t left; /* the size of all that lies to its left */
};

struct svg_stack {
	uint32_t last_node;
	uint8_t state;
	uint64_t weight, before;
};

struct svg_tree {
	bool inverted;
	VEC(struct svg_node) nodes; /* the root first, and each after its parent */
	VEC(struct svg_stack) stacks;
	label_list labels;
	struct map label_numbers, children;
};

void svg_tree_init(struct svg_tree *tree, bool inverted);
void svg_tree_deinit(struct svg_tree *tree);

/* The labels are those of labels_key(), and must outlive the tree. */
void svg_tree_add(struct svg_tree *tree, const label_list *labels, enum state state,
		  uint64_t weight, uint64_t before);
/* After the last addition: sets each node's `left`. */
void svg_tree_lay_out(struct svg_tree *tree);

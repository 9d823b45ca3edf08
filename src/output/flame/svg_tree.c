#include "output/flame/svg_tree.h"

#include <math.h>
#include <sys/param.h>

void svg_tree_init(struct svg_tree *tree, bool inverted)
{
	*tree = (struct svg_tree){ .inverted = inverted };
	vec_add(&tree->nodes);
	vec_push(&tree->labels, "all");
}

void svg_tree_deinit(struct svg_tree *tree)
{
	vec_deinit(&tree->nodes);
	vec_deinit(&tree->stacks);
	vec_deinit(&tree->labels);
	map_deinit(&tree->label_numbers);
	map_deinit(&tree->children);
}

static uint32_t number_of(struct svg_tree *tree, const char *label)
{
	uint32_t number = map_get(&tree->label_numbers, (uintptr_t)label);

	if (!number) {
		number = tree->labels.count;
		vec_push(&tree->labels, label);
		map_put(&tree->label_numbers, (uintptr_t)label, number);
	}
	return number;
}

static uint32_t child_of(struct svg_tree *tree, uint32_t parent, uint32_t label)
{
	uint64_t key = (uint64_t)parent << 32 | label;
	uint32_t child = map_get(&tree->children, key);

	if (!child) {
		child = tree->nodes.count;
		vec_push(&tree->nodes,
			 (struct svg_node){ .parent = parent,
					    .label = label,
					    .depth = tree->nodes.items[parent].depth + 1 });
		map_put(&tree->children, key, child);
	}
	return child;
}

static void count_in(struct svg_node *node, const struct svg_stack *stack)
{
	node->weight += stack->weight;
	node->before += stack->before;
	node->size.ns[stack->state] += MAX(stack->weight, stack->before);
}

void svg_tree_add(struct svg_tree *tree, const label_list *labels, enum state state,
		  uint64_t weight, uint64_t before)
{
	struct svg_stack stack = { .state = state, .weight = weight, .before = before };

	if (!weight && !before)
		return;
	count_in(&tree->nodes.items[0], &stack);
	for (size_t i = 0; i < labels->count; i++) {
		const char *label = labels->items[tree->inverted ? labels->count - 1 - i : i];

		stack.last_node = child_of(tree, stack.last_node, number_of(tree, label));
		count_in(&tree->nodes.items[stack.last_node], &stack);
	}
	vec_push(&tree->stacks, stack);
}

struct sibling {
	struct svg_node *node;
	long state_rank; /* from 0, all on a CPU, to 4, all blocked */
	const char *label;
};

/* In order of state, so that their colours line up with their parent's, and then of name. */
static int compare_siblings(const void *left, const void *right)
{
	const struct sibling *a = left, *b = right;

	return COMPARE(a->node->parent, b->node->parent)
		       ?: COMPARE(a->state_rank, b->state_rank) ?: strcmp(a->label, b->label);
}

void svg_tree_lay_out(struct svg_tree *tree)
{
	VEC(struct sibling) order = { 0 };
	uint32_t parent = 0;
	uint64_t left = 0;

	for (size_t i = 1; i < tree->nodes.count; i++) {
		struct svg_node *node = &tree->nodes.items[i];
		double off_cpu = (double)node->size.ns[STATE_RUNNABLE] +
				 2 * (double)node->size.ns[STATE_BLOCKED];

		vec_push(&order,
			 (struct sibling){ .node = node,
					   .state_rank = lround(2 * off_cpu /
								(double)totals_sum(&node->size)),
					   .label = tree->labels.items[node->label] });
	}
	vec_sort(&order, compare_siblings);
	vec_for_each(sibling, &order) {
		if (sibling->node->parent != parent) {
			parent = sibling->node->parent;
			left = tree->nodes.items[parent].left;
		}
		sibling->node->left = left;
		left += totals_sum(&sibling->node->size);
	}
	vec_deinit(&order);
}

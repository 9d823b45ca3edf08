#include "analysis/graph/own_code.h"

enum {
	UNNAMED_SKIPS_MAX = 2
};

static const struct frame *innermost_frame(const struct catalog *catalog, stack_id stack)
{
	return catalog_frame(catalog, catalog_stack(catalog, stack).frame);
}

/* From `stack` outwards: the first that ends in that layer or above, or 0. */
static stack_id part_in(const struct wait_graph *graph, stack_id stack, enum layer layer)
{
	while (stack && graph->traits[stack].layer > layer)
		stack = catalog_stack(graph->recording->catalog, stack).caller;
	return stack;
}

/* In a framework's or a runtime's own threads, that is all the program that there is. */
static enum layer own_layer(const struct wait_graph *graph, stack_id stack)
{
	for (enum layer layer = LAYER_APPLICATION; layer < LAYER_RUNTIME; layer++) {
		stack_id own = part_in(graph, stack, layer);

		if (own && innermost_frame(graph->recording->catalog, own)->kind != FRAME_MARKER)
			return layer;
	}
	return LAYER_RUNTIME;
}

bool has_own_code(const struct wait_graph *graph, stack_id stack)
{
	return own_layer(graph, stack) == LAYER_APPLICATION;
}

stack_id short_stack_start(const struct wait_graph *graph, stack_id stack)
{
	const struct catalog *catalog = graph->recording->catalog;
	stack_id own = part_in(graph, stack, own_layer(graph, stack)), start = own;

	if (!own || innermost_frame(catalog, own)->kind == FRAME_MARKER)
		return graph->traits[stack].user_depth ? graph->traits[stack].user_part_by_name
						       : stack;
	for (; stack != own; stack = catalog_stack(catalog, stack).caller) {
		const struct frame *frame = innermost_frame(catalog, stack);

		if (frame->kind != FRAME_KERNEL && !frame->unnamed)
			start = stack;
	}
	return start;
}

stack_id short_stack_end(const struct wait_graph *graph, stack_id stack)
{
	const struct catalog *catalog = graph->recording->catalog;
	enum layer layer = own_layer(graph, stack);

	if (!part_in(graph, stack, layer))
		return 0;
	for (stack_id own; (own = part_in(graph, stack, layer));) {
		for (; stack != catalog_stack(catalog, own).caller;
		     stack = catalog_stack(catalog, stack).caller)
			if (innermost_frame(catalog, stack)->traits.role == ROLE_CALLS_MAIN)
				return stack;
	}
	return stack;
}

/* Whether a function further out tells better what the wait is for. */
static bool is_mere_means(const struct wait_graph *graph, stack_id stack)
{
	const struct stack_traits *traits = &graph->traits[stack];

	if (traits->primitive == PRIMITIVE_OWN_LOCK || traits->primitive == PRIMITIVE_RUNTIME_LOCK)
		return traits->primitive_distance;
	return traits->in_wait_helper;
}

static bool tells_nothing(const struct catalog *catalog, stack_id stack)
{
	const struct frame *frame = innermost_frame(catalog, stack);

	return frame->unnamed || frame->traits.role == ROLE_INTERPRETER;
}

const char *own_function(const struct wait_graph *graph, stack_id stack)
{
	const struct catalog *catalog = graph->recording->catalog;
	enum layer layer = own_layer(graph, stack);
	stack_id own = part_in(graph, stack, layer);

	if (!graph->traits[stack].depth)
		return "";
	while (own && is_mere_means(graph, own) && catalog_stack(catalog, own).caller)
		own = catalog_stack(catalog, own).caller;
	for (int i = 0; i < UNNAMED_SKIPS_MAX && own && tells_nothing(catalog, own); i++)
		own = part_in(graph, catalog_stack(catalog, own).caller, layer);

	stack_id called = short_stack_start(graph, stack);

	/* In a stripped program the library function that it called tells more than a far caller.
	 */
	while (own && tells_nothing(catalog, own) && tells_nothing(catalog, called))
		own = part_in(graph, catalog_stack(catalog, own).caller, layer);
	if (!own || !graph->traits[own].depth || tells_nothing(catalog, own))
		own = called;
	return catalog_string(catalog, innermost_frame(catalog, own)->name);
}

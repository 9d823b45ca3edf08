#include "output/flame/folded.h"

#include <inttypes.h>

/* Lines are kept as a tree of their pieces, since spelled out they would repeat each caller. A
 * piece is a label and, unless it is the last, a ';'. So lines are in order when siblings are. */
struct links {
	stack_id first_child, next_sibling;
};

struct line {
	uint64_t weights[SIDE_COUNT];
};

/* Stacks that differ only in their addresses make one line. */
struct folder {
	struct labels *labels;
	const struct folded_options *options;
	struct catalog *tree;    /* its "frames" are the ids of its strings, the pieces */
	struct map pieces;       /* from a label and whether it is the last */
	struct map line_numbers; /* by the last node */
	VEC(struct line) lines;
	label_list frames;
};

static void folder_deinit(struct folder *folder)
{
	catalog_destroy(folder->tree);
	map_deinit(&folder->pieces);
	map_deinit(&folder->line_numbers);
	vec_deinit(&folder->lines);
	vec_deinit(&folder->frames);
}

static string_id piece_of(struct folder *folder, const char *label, bool last)
{
	uint64_t key = (uint64_t)(uintptr_t)label << 1 | last;
	string_id id = map_get(&folder->pieces, key);

	if (id)
		return id;

	AUTO_FREE char *piece = xasprintf("%s%s", label, last ? "" : ";");

	for (size_t i = 0; label[i]; i++)
		if (piece[i] == ';')
			piece[i] = ':';
	id = catalog_add_string(folder->tree, piece);
	map_put(&folder->pieces, key, id);
	return id;
}

static struct line *line_of(struct folder *folder, const struct profile_key *key)
{
	stack_id node = 0;

	labels_key(folder->labels, key, &folder->frames);
	for (size_t i = 0, last = folder->frames.count - 1; i <= last; i++) {
		const char *label = folder->frames.items[folder->options->inverted ? last - i : i];

		node = catalog_add_stack(folder->tree, node, piece_of(folder, label, i == last));
	}
	if (!map_get(&folder->line_numbers, node)) {
		vec_add(&folder->lines);
		map_put(&folder->line_numbers, node, folder->lines.count);
	}
	return &folder->lines.items[map_get(&folder->line_numbers, node) - 1];
}

static const char *piece_at(const struct catalog *tree, stack_id node)
{
	return catalog_string(tree, catalog_stack(tree, node).frame);
}

static int compare_nodes(const void *left, const void *right, void *tree)
{
	stack_id a = *(const stack_id *)left, b = *(const stack_id *)right;

	return COMPARE(catalog_stack(tree, a).caller, catalog_stack(tree, b).caller)
		       ?: strcmp(piece_at(tree, a), piece_at(tree, b));
}

/* By node. The caller frees the array. */
static struct links *link_in_order(struct catalog *tree)
{
	uint32_t count = catalog_counts(tree).stacks;
	AUTO_FREE stack_id *order = xcalloc(count, sizeof(*order));
	struct links *links = xcalloc(count, sizeof(*links));

	for (stack_id node = 0; node < count; node++)
		order[node] = node;
	qsort_r(order + 1, count - 1, sizeof(*order), compare_nodes, tree);
	while (--count) {
		struct links *parent = &links[catalog_stack(tree, order[count]).caller];

		links[order[count]].next_sibling = parent->first_child;
		parent->first_child = order[count];
	}
	return links;
}

struct printer {
	FILE *out;
	size_t columns;
	uint64_t unit;
	uint64_t sums[SIDE_COUNT], written[SIDE_COUNT];
	VEC(char) text; /* the pieces down to the present node */
};

/* Rounds the running sums, so that neighbouring lines, and all, keep their total. */
static void print_line(struct printer *printer, const struct line *line)
{
	uint64_t weights[SIDE_COUNT];

	for (size_t i = 0; i < SIDE_COUNT; i++) {
		printer->sums[i] += line->weights[i];
		weights[i] = (printer->sums[i] + printer->unit / 2) / printer->unit -
			     printer->written[i];
		printer->written[i] += weights[i];
	}
	if (!weights[SIDE_BEFORE] && !weights[SIDE_AFTER])
		return;
	fwrite(printer->text.items, 1, printer->text.count, printer->out);
	for (size_t i = 0; i < SIDE_COUNT && i < printer->columns; i++)
		fprintf(printer->out, " %" PRIu64, weights[i]);
	putc('\n', printer->out);
}

static void enter(struct printer *printer, const char *piece)
{
	size_t length = strlen(piece);

	vec_reserve(&printer->text, printer->text.count + length + 1);
	memcpy(printer->text.items + printer->text.count, piece, length + 1);
	printer->text.count += length;
}

/* Returns the node that comes after all of this one's lines, or 0. */
static stack_id leave(struct printer *printer, const struct catalog *tree,
		      const struct links *links, stack_id node)
{
	for (; node; node = catalog_stack(tree, node).caller) {
		printer->text.count -= strlen(piece_at(tree, node));
		if (links[node].next_sibling)
			return links[node].next_sibling;
	}
	return 0;
}

static void write_lines(FILE *out, struct folder *folder, size_t columns)
{
	AUTO_FREE struct links *links = link_in_order(folder->tree);
	struct printer printer = { .out = out,
				   .columns = columns,
				   .unit = folder->options->is_count ? 1 : NS_PER_US };

	for (stack_id node = links[0].first_child; node && !ferror(out);) {
		size_t line = map_get(&folder->line_numbers, node);

		enter(&printer, piece_at(folder->tree, node));
		if (line)
			print_line(&printer, &folder->lines.items[line - 1]);
		node = links[node].first_child ?: leave(&printer, folder->tree, links, node);
	}
	vec_deinit(&printer.text);
}

void folded_write(FILE *out, const struct profile *profile, struct labels *labels,
		  const struct folded_options *options)
{
	CLEANUP(folder_deinit)
	struct folder folder = { .labels = labels, .options = options, .tree = catalog_create() };

	vec_for_each(entry, &profile->entries)
		line_of(&folder, &entry->key)->weights[0] += entry->weight;
	write_lines(out, &folder, 1);
}

void folded_write_diff(FILE *out, const struct diff *diff, struct labels *labels,
		       const struct folded_options *options)
{
	CLEANUP(folder_deinit)
	struct folder folder = { .labels = labels, .options = options, .tree = catalog_create() };

	vec_for_each(row, &diff->stacks) {
		struct line *line = line_of(&folder, &row->key);

		for (size_t side = 0; side < SIDE_COUNT; side++)
			line->weights[side] += row->ns[side];
	}
	write_lines(out, &folder, SIDE_COUNT);
}

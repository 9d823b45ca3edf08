#include "output/flame/svg_frame.h"

#include <math.h>

#include "base/units.h"
#include "output/markup.h"

#define LETTER_WIDTH 6.7
#define TEXT_MARGIN 4
/* Narrower frames take the colour of their main state. */
#define NARROWEST_SPLIT 8
#define NARROWEST_FILL 1

void svg_put_weight(FILE *out, uint64_t weight, const struct svg_style *style)
{
	if (!style->unit) {
		fputs(format_duration(weight).text, out);
		return;
	}
	fprintf(out, "%s ", format_count(weight).text);
	markup_put(out, style->unit);
}

static void put_change(FILE *out, const struct svg_node *node, const struct svg_style *style)
{
	double before = (double)node->before;

	svg_put_weight(out, node->before, style);
	fputs(" before, ", out);
	svg_put_weight(out, node->weight, style);
	fputs(" after, ", out);
	if (node->before && node->weight)
		fprintf(out, "%+.1f%%", 100 * ((double)node->weight - before) / before);
	else
		fputs(node->before ? "gone" : "new", out);
}

static void put_share(FILE *out, const struct svg_node *node, uint64_t total,
		      const struct svg_style *style)
{
	uint64_t size = totals_sum(&node->size);
	const char *separator = ": ";

	svg_put_weight(out, size, style);
	fprintf(out, ", %.1f%%", 100 * (double)size / (double)total);
	for (int state = 0; state < STATE_COUNT; state++) {
		if (!node->size.ns[state] || node->size.ns[state] == size)
			continue;
		fprintf(out, "%s%s ", separator, state_name(state));
		svg_put_weight(out, node->size.ns[state], style);
		separator = ", ";
	}
}

static const char *change_class(const struct svg_node *node)
{
	static const char *const grew[] = { "same", "grew-1", "grew-2", "grew-3" };
	static const char *const shrank[] = { "same", "shrank-1", "shrank-2", "shrank-3" };
	double weight = (double)node->weight, before = (double)node->before;
	double change = fabs(weight - before) / fmax(weight, before);

	return (weight > before ? grew
				: shrank)[(change >= 0.05) + (change >= 0.25) + (change >= 0.6)];
}

/* Covers the frame from a share of its width on. */
static void put_fill(FILE *out, const char *class, struct svg_box box, double from)
{
	double width = box.width > 3 ? box.width - 1 : box.width;

	fprintf(out, "<rect class=\"%s\" x=\"%.2f\" y=\"%.0f\" width=\"%.2f\" height=\"%d\"/>",
		class, box.x + from * width, box.y, (1 - from) * width, SVG_FRAME_HEIGHT - 1);
}

static enum state main_state(const struct totals *size)
{
	enum state largest = STATE_ON_CPU;

	for (int state = 0; state < STATE_COUNT; state++)
		if (size->ns[state] > size->ns[largest])
			largest = state;
	return largest;
}

static void put_state_fills(FILE *out, const struct totals *size, struct svg_box box)
{
	double from = 0;
	int fills = 0;

	for (int state = 0; state < STATE_COUNT; state++) {
		double share = (double)size->ns[state] / (double)totals_sum(size);

		if (share * box.width >= NARROWEST_FILL)
			put_fill(out, state_name(state), box, fills++ ? from : 0);
		from += share;
	}
	/* Without it, a frame of several colours would pass for several frames. */
	if (fills > 1)
		put_fill(out, "outline", box, 0);
}

/* Cuts a label to the columns of a monospaced font, where East Asian letters take two. */
static void put_fitted(FILE *out, const char *label, int columns)
{
	const char *cut = label;
	int used = 0;

	for (const char *at = label; *at && used <= columns; at++) {
		unsigned char byte = *at;

		if ((byte & 0xc0) == 0x80)
			continue;
		if (used < columns)
			cut = at;
		used += byte >= 0xe3 ? 2 : 1;
	}

	AUTO_FREE char *shown =
		used > columns ? xasprintf("%.*s…", (int)(cut - label), label) : xstrdup(label);

	markup_put_printable(out, shown);
}

static bool is_kernel_label(const char *label)
{
	size_t length = strlen(label), suffix = strlen("_[k]");

	return length >= suffix && !strcmp(label + length - suffix, "_[k]");
}

void svg_put_frame(FILE *out, const struct svg_tree *tree, const struct svg_node *node,
		   struct svg_box box, const struct svg_style *style)
{
	const char *label = tree->labels.items[node->label];
	int columns = (int)((box.width - 2 * TEXT_MARGIN) / LETTER_WIDTH);

	fprintf(out, "<g class=\"frame%s\"><title>", is_kernel_label(label) ? " kernel" : "");
	markup_put_printable(out, label);
	fputs(" (", out);
	if (style->differential)
		put_change(out, node, style);
	else
		put_share(out, node, totals_sum(&tree->nodes.items[0].size), style);
	fputs(")</title>", out);

	if (style->differential)
		put_fill(out, change_class(node), box, 0);
	else if (box.width < NARROWEST_SPLIT)
		put_fill(out, state_name(main_state(&node->size)), box, 0);
	else
		put_state_fills(out, &node->size, box);
	if (columns >= 3) {
		fprintf(out, "<text x=\"%.2f\" y=\"%.0f\">", box.x + TEXT_MARGIN, box.y + 12);
		put_fitted(out, label, columns);
		fputs("</text>", out);
	}
	fputs("</g>\n", out);
}

#include "output/flame/svg.h"

#include <sys/param.h>

#include "base/text_stream.h"
#include "output/flame/caption.h"
#include "output/flame/svg_frame.h"
#include "output/markup.h"
#include "web/svg_script.h"
#include "web/svg_style.h"

/* In pixels. */
enum {
	WIDTH = 1200,
	MARGIN = 12,
	HEADER_HEIGHT = 84,
	STATUS_HEIGHT = 32,
	LEGEND_Y = 62,
	LEGEND_KEY_WIDTH = 200,
};

#define NARROWEST_FRAME 0.5

struct picture {
	const char *title, *details;
	struct svg_style style;
};

static double pixels(const struct svg_tree *tree, uint64_t size)
{
	return (double)size * (WIDTH - 2 * MARGIN) /
	       (double)MAX(totals_sum(&tree->nodes.items[0].size), 1);
}

/* The script draws the narrower ones too, once a zoom widens them. */
static bool is_drawn(const struct svg_tree *tree, const struct svg_node *node)
{
	return pixels(tree, totals_sum(&node->size)) >= NARROWEST_FRAME;
}

static uint32_t count_rows(const struct svg_tree *tree)
{
	uint32_t rows = 0;

	vec_for_each(node, &tree->nodes)
		if (is_drawn(tree, node))
			rows = MAX(rows, node->depth + 1);
	return rows;
}

static void put_swatch(FILE *out, const char *class, int x)
{
	fprintf(out, "<rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"12\" height=\"12\" rx=\"2\"/>",
		class, x, LEGEND_Y);
}

static void begin_key_text(FILE *out, int swatch_x)
{
	fprintf(out, "<text class=\"note\" x=\"%d\" y=\"%d\">", swatch_x + 17, LEGEND_Y + 10);
}

static void put_state_legend(FILE *out, const struct totals *size, const struct svg_style *style)
{
	/* Only time on a CPU has counters. */
	int states = style->unit ? 1 : STATE_COUNT;

	for (int state = 0; state < states; state++) {
		int x = MARGIN + state * LEGEND_KEY_WIDTH;

		put_swatch(out, state_name(state), x);
		begin_key_text(out, x);
		fprintf(out, "%s ", state_name(state));
		svg_put_weight(out, size->ns[state], style);
		fprintf(out, ", %.1f%%</text>\n",
			100 * (double)size->ns[state] / (double)MAX(totals_sum(size), 1));
	}
}

static void put_change_legend(FILE *out)
{
	static const struct {
		const char *class, *text;
		int x;
	} keys[] = {
		{ .class = "shrank-3", .x = 0 },
		{ .class = "shrank-2", .x = 14 },
		{ .class = "shrank-1", .text = "shrank", .x = 28 },
		{ .class = "same", .text = "within 5%", .x = 108 },
		{ .class = "grew-1", .x = 208 },
		{ .class = "grew-2", .x = 222 },
		{ .class = "grew-3",
		  .text = "grew · width is the larger of before and after",
		  .x = 236 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		put_swatch(out, keys[i].class, MARGIN + keys[i].x);
		if (keys[i].text) {
			begin_key_text(out, MARGIN + keys[i].x);
			fprintf(out, "%s</text>\n", keys[i].text);
		}
	}
}

static void put_header(FILE *out, const struct svg_tree *tree, const struct picture *picture)
{
	fprintf(out, "<g id=\"still\"><text class=\"heading\" x=\"%d\" y=\"28\">", MARGIN);
	markup_put(out, picture->title);
	fprintf(out, "</text>\n<text class=\"note\" x=\"%d\" y=\"48\">", MARGIN);
	markup_put(out, picture->details);
	fputs("</text>\n<g id=\"legend\">\n", out);
	if (picture->style.differential)
		put_change_legend(out);
	else
		put_state_legend(out, &tree->nodes.items[0].size, &picture->style);
	fputs("</g></g>\n", out);
}

static void put_frames(FILE *out, const struct svg_tree *tree, uint32_t rows,
		       const struct svg_style *style)
{
	fprintf(out, "<g id=\"frames\" transform=\"translate(%d %d)\">\n", MARGIN, HEADER_HEIGHT);
	vec_for_each(node, &tree->nodes) {
		if (!is_drawn(tree, node))
			continue;

		uint32_t row = tree->inverted ? node->depth : rows - 1 - node->depth;
		struct svg_box box = { .x = pixels(tree, node->left),
				       .y = (double)row * SVG_FRAME_HEIGHT,
				       .width = pixels(tree, totals_sum(&node->size)) };

		svg_put_frame(out, tree, node, box, style);
	}
	fputs("</g>\n", out);
}

/* SvgData in web/flame/svg_main.js. */
static void put_tree_json(FILE *out, const struct svg_tree *tree, const struct svg_style *style)
{
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	json_string(&json, "unit", style->unit ?: "");
	json_bool(&json, "differential", style->differential);
	json_bool(&json, "inverted", tree->inverted);
	json_begin_array(&json, "labels");
	vec_for_each(label, &tree->labels)
		json_string(&json, NULL, *label);
	json_end_array(&json);
	json_begin_array(&json, "nodes");
	vec_for_each(node, &tree->nodes) {
		json_uint(&json, NULL, node->parent);
		json_uint(&json, NULL, node->label);
	}
	json_end_array(&json);
	json_begin_array(&json, "stacks");
	vec_for_each(stack, &tree->stacks) {
		json_uint(&json, NULL, stack->last_node);
		json_uint(&json, NULL, stack->state);
		json_uint(&json, NULL, stack->weight);
		json_uint(&json, NULL, stack->before);
	}
	json_end_array(&json);
	json_end_object(&json);
}

static void put_data(FILE *out, const struct svg_tree *tree, const struct svg_style *style)
{
	AUTO_FREE char *text = NULL;
	FILE *memory = text_stream_open(&text);

	put_tree_json(memory, tree, style);
	fclose(memory);
	fputs("<metadata id=\"data\">", out);
	markup_put_printable(out, text);
	fputs("</metadata>\n", out);
}

static void put_picture(FILE *out, struct svg_tree *tree, const struct picture *picture)
{
	uint32_t rows = count_rows(tree);
	uint32_t height = HEADER_HEIGHT + rows * SVG_FRAME_HEIGHT + STATUS_HEIGHT;

	svg_tree_lay_out(tree);
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		"viewBox=\"0 0 %d %u\">\n<style><![CDATA[\n%s]]></style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		WIDTH, height, WIDTH, height, svg_style);
	put_header(out, tree, picture);
	put_frames(out, tree, rows, &picture->style);
	fprintf(out, "<text id=\"status\" class=\"note\" x=\"%d\" y=\"%u\">%s</text>\n", MARGIN,
		height - MARGIN, rows ? "" : "Nothing to draw: no time matches the filters.");
	put_data(out, tree, &picture->style);
	fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", svg_script);
}

void svg_write(FILE *out, const struct profile *profile, struct labels *labels,
	       const struct svg_options *options)
{
	CLEANUP(svg_tree_deinit) struct svg_tree tree;
	AUTO_FREE char *title = caption_title(labels->recording);
	AUTO_FREE char *caption = caption_details(labels->recording);
	AUTO_FREE char *filters = caption_filter(options->filter);
	AUTO_FREE char *details =
		xasprintf("%s%s%s%s", caption, filters, options->tasks ? " · task time" : "",
			  options->critical_path ? " · critical paths" : "");
	label_list frames = { 0 };

	svg_tree_init(&tree, options->inverted);
	vec_for_each(entry, &profile->entries) {
		labels_key(labels, &entry->key, &frames);
		svg_tree_add(&tree, &frames, entry->key.state, entry->weight, 0);
	}
	vec_deinit(&frames);
	put_picture(out, &tree,
		    &(struct picture){ .title = options->title ?: title,
				       .details = details,
				       .style = { .unit = options->counter } });
}

void svg_write_diff(FILE *out, const struct diff *diff, struct labels *labels,
		    const struct svg_options *options)
{
	CLEANUP(svg_tree_deinit) struct svg_tree tree;
	AUTO_FREE char *filters = caption_filter(options->filter);
	AUTO_FREE char *details =
		xasprintf("Thread time in %s before%s and %s after%s",
			  format_duration(diff->duration_ns[SIDE_BEFORE]).text,
			  diff->absolute ? "" : ", scaled to the same duration,",
			  format_duration(diff->duration_ns[SIDE_AFTER]).text, filters);
	label_list frames = { 0 };

	svg_tree_init(&tree, options->inverted);
	vec_for_each(row, &diff->stacks) {
		labels_key(labels, &row->key, &frames);
		svg_tree_add(&tree, &frames, row->key.state, row->ns[SIDE_AFTER],
			     row->ns[SIDE_BEFORE]);
	}
	vec_deinit(&frames);
	put_picture(out, &tree,
		    &(struct picture){ .title = options->title,
				       .details = details,
				       .style = { .differential = true } });
}

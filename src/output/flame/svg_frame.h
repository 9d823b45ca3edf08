/* One frame of the still flame graph. web/flame/flame_frame.js draws the same once scripts run. */
#pragma once

#include "output/flame/svg_tree.h"

enum {
	SVG_FRAME_HEIGHT = 18
};

struct svg_style {
	const char *unit; /* of the weights; NULL for nanoseconds */
	bool differential;
};

struct svg_box {
	double x, y, width;
};

void svg_put_weight(FILE *out, uint64_t weight, const struct svg_style *style);
void svg_put_frame(FILE *out, const struct svg_tree *tree, const struct svg_node *node,
		   struct svg_box box, const struct svg_style *style);

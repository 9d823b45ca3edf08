/* Rooted trees with a weight on each node, under linking and cutting. They are link-cut trees, so
 * each operation takes amortized logarithmic time however deep a tree is. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct forest;

/* Nodes are numbered from 0. Each starts as a root that weighs nothing. */
struct forest *forest_create(size_t count);
void forest_destroy(struct forest *forest);

/* `root` must be the root of another tree than `parent`'s. */
void forest_link(struct forest *forest, uint32_t root, uint32_t parent);
/* Makes the node a root, with all that is below it. */
void forest_cut(struct forest *forest, uint32_t node);
void forest_set_weight(struct forest *forest, uint32_t node, uint32_t weight);

uint32_t forest_root(struct forest *forest, uint32_t node);
/* Of all its descendants, without its own. */
uint32_t forest_weight_below(struct forest *forest, uint32_t node);

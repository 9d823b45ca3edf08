/* The nodes of a critical path's tree in words. The caller frees each text. */
#pragma once

#include "analysis/graph/path_tree.h"
#include "output/words/wording.h"

/* Of a node that has a wait: "released by holder (tid 12)", "ended by its timeout"; "" if nothing
 * is known. */
char *word_ending(const struct path_tree *tree, const struct path_node *node);

/* What the node's thread did, without its name. With ns for the time, or 0. */
char *word_deed(const struct path_tree *tree, const struct path_node *node, uint64_t ns);
char *word_subject(const struct path_tree *tree, const struct path_node *node);
/* The way from `node` to its main cause: "request waited ..., released by holder, which ...". */
char *word_chain(const struct path_tree *tree, const struct path_node *node);

/* The root folders of the recorded processes, held so that their files outlast them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct root;

/* A zeroed one is empty. Only the most recently used roots keep their descriptors. */
struct roots {
	VEC(struct root *) open; /* the oldest first */
};

void roots_deinit(struct roots *roots);

/* Points *root at the process's present root. Leaves it alone if the process is gone. */
void roots_update(struct roots *roots, uint32_t proc_id, struct root **root);
/* These accept NULL. */
bool root_is_open(const struct root *root);
struct root *root_share(struct root *root);
void root_release(struct roots *roots, struct root *root);

/* These give an O_PATH descriptor of a regular file, for the functions of io.h, and -1 otherwise.
 * No link or ".." leads out of the root. NULL is our own root. */
int root_find(const struct root *root, const char *path);
int root_find_unless_link(const struct root *root, const char *path);

/* From what the kernel saw of a file, pipe or socket to the recording's object. */
#pragma once

#include <stdbool.h>

#include "record/bpf/raw.h"
#include "store/catalog.h"

/* eventfd and its like have no path, only a name such as "[eventfd]". */
bool object_is_anonymous(const struct raw_object *object);
object_id object_add(struct catalog *catalog, const struct raw_object *raw);
object_id object_add_cgroup(struct catalog *catalog, const struct raw_text *raw);

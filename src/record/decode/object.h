/* The text of what a wait was on. */
#pragma once

#include <stdbool.h>

#include "record/bpf/raw.h"

enum {
	OBJECT_TEXT_SIZE = RAW_OBJECT_MAX + 64
};

/* eventfd and its like have no path, only a name such as "[eventfd]". */
bool object_is_anonymous(const struct raw_object *object);
void object_describe(const struct raw_object *object, char text[OBJECT_TEXT_SIZE]);

/* The text of what a wait was on. */
#pragma once

#include "record/raw.h"

enum {
	OBJECT_TEXT_SIZE = RAW_OBJECT_MAX + 64
};

void object_describe(const struct raw_object *object, char text[OBJECT_TEXT_SIZE]);

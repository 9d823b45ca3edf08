/* Finds the classes in a script's source. V8 does not keep which class a method was written in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

/* From this position on, the source is right inside the body of that class. */
struct v8_class_mark {
	uint32_t position;
	uint32_t name; /* its place in `names` plus 1, or 0 for no class */
};

/* A zeroed one is empty. */
struct v8_classes {
	VEC(struct v8_class_mark) marks;
	VEC(char) names;
};

void v8_classes_deinit(struct v8_classes *classes);
/* Of a function that begins at the position, or NULL. */
const char *v8_class_at(const struct v8_classes *classes, uint32_t position);

struct v8_class_scan;

struct v8_class_scan *v8_class_scan_create(void);
/* Takes the source's UTF-16 units in turn. */
void v8_class_scan_add(struct v8_class_scan *scan, uint16_t character);
/* Destroys the scan. Finds no classes in a source that it could not follow to its end. */
struct v8_classes v8_class_scan_finish(struct v8_class_scan *scan);

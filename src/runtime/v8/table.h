/* A copy of one of V8's arrays of bytes, and the place that reading it has come to. */
#pragma once

#include "runtime/v8/layout.h"

struct v8_table {
	uint8_t *bytes;
	size_t size, at;
};

/* Both give an empty one if it cannot be read. `start` is where the array keeps its bytes. */
struct v8_table v8_table_read(struct memory *memory, uint64_t array, size_t start);
struct v8_table v8_table_in_field(const struct v8_layout *layout, struct memory *memory,
				  uint64_t object, size_t field);
void v8_table_deinit(struct v8_table *table);

/* A number in groups of 7 bits, the lowest first. 0 at the end. */
uint64_t v8_table_next(struct v8_table *table);

/* Numbers texts from 0 in the order of their first use, for formats that refer to them so. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

/* A zeroed one is empty. */
struct string_table {
	VEC(char *) texts; /* made printable */
	struct map index;
};

uint32_t string_table_add(struct string_table *table, const char *text);
void string_table_deinit(struct string_table *table);

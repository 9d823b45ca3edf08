/* The tables that the threads of a Firefox profile share. They hold only what is used. */
#pragma once

#include "output/labels.h"

enum firefox_category {
	FIREFOX_OTHER, /* the profiler needs a grey one */
	FIREFOX_USER,
	FIREFOX_KERNEL,
	FIREFOX_JIT,
	FIREFOX_RUNNABLE,
	FIREFOX_BLOCKED,
	FIREFOX_CATEGORY_COUNT
};

struct firefox_tables;

struct firefox_tables *firefox_tables_create(struct labels *labels);
void firefox_tables_destroy(struct firefox_tables *tables);

/* These return an index, and add to the tables what is missing. */
uint32_t firefox_tables_string(struct firefox_tables *tables, const char *text);
/* Off a CPU the state is the innermost frame, which is what colours the thread's track. */
uint32_t firefox_tables_stack(struct firefox_tables *tables, const struct sample *sample);

enum firefox_category firefox_category_of_wait(enum state state);

/* The profile's "libs" and "shared". */
void firefox_tables_write(const struct firefox_tables *tables, struct json *json);

/* Writes an array with an item for each row. `row` names the current one in the statement. */
#define FIREFOX_COLUMN(json, key, rows, statement)                                                 \
	do {                                                                                       \
		json_begin_array(json, key);                                                       \
		vec_for_each(row, rows)                                                            \
			(statement);                                                               \
		json_end_array(json);                                                              \
	} while (0)

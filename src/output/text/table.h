/* Tables aligned by display width. Cells may hold untrusted text.
 *
 *	struct table table = table_start(&terminal, ">TIME|<THREAD");
 *	table_duration(&table, ns);
 *	table_cell(&table, "%s", comm);
 *	table_finish(&table);
 */
#pragma once

#include "base/vec.h"
#include "output/text/terminal.h"

struct table_cell {
	char *text;
	enum style style;
	/* A bar instead of text: the columns filled by each state. */
	uint8_t bar[STATE_COUNT];
	bool is_bar;
};

struct table {
	const struct terminal *terminal;
	VEC(bool) right_aligned;      /* by column */
	VEC(struct table_cell) cells; /* row by row, from the titles on */
};

/* `columns` holds titles between '|', each after '<' (left-aligned) or '>'. Cells fill the rows
 * from left to right. A column without any content is left out; on a terminal the last wraps. */
struct table table_start(const struct terminal *terminal, const char *columns);
/* Before any cell. */
void table_add_column(struct table *table, const char *title, bool right_aligned);
/* Prints the table, if it has rows, and frees it. */
void table_finish(struct table *table);

void table_cell(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
void table_blank(struct table *table);
/* Styles the cell added last. */
void table_style(struct table *table, enum style style);
void table_duration(struct table *table, uint64_t ns);
void table_count(struct table *table, uint64_t count);
void table_percent(struct table *table, uint64_t part, uint64_t whole);
/* A bar that is full at whole_ns. Each state has its own character as well as its own colour. */
void table_bar(struct table *table, const struct totals *totals, uint64_t whole_ns);
/* The character of a state's part of a bar, for legends. */
const char *bar_character(const struct terminal *terminal, enum state state);

#include "output/text/table.h"

#include <math.h>
#include <sys/param.h>

#include "base/units.h"

enum {
	BAR_WIDTH = 10,
	GAP_WIDTH = 2,
	/* A last cell that would have to wrap in less room goes under its row. */
	WRAPPING_ROOM = 40,
	CLIPPING_ROOM = 8,
	UNDER_ROW_INDENT = 6,
};

struct table table_start(const struct terminal *terminal, const char *columns)
{
	struct table table = { .terminal = terminal };

	while (*columns) {
		size_t length = strcspn(columns, "|");
		AUTO_FREE char *title = xstrndup(columns + 1, length - 1);

		table_add_column(&table, title, columns[0] == '>');
		columns += length + (columns[length] == '|');
	}
	return table;
}

void table_add_column(struct table *table, const char *title, bool right_aligned)
{
	vec_push(&table->right_aligned, right_aligned);
	table_cell(table, "%s", title);
	table_style(table, STYLE_DIM);
}

void table_cell(struct table *table, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vec_add(&table->cells)->text = terminal_format(format, arguments);
	va_end(arguments);
}

void table_blank(struct table *table)
{
	table_cell(table, "%s", "");
}

void table_style(struct table *table, enum style style)
{
	table->cells.items[table->cells.count - 1].style = style;
}

void table_duration(struct table *table, uint64_t ns)
{
	table_cell(table, "%s", ns ? format_duration(ns).text : "-");
}

void table_count(struct table *table, uint64_t count)
{
	table_cell(table, "%s", format_count(count).text);
}

void table_percent(struct table *table, uint64_t part, uint64_t whole)
{
	table_cell(table, "%.1f%%", whole ? 100.0 * (double)part / (double)whole : 0);
}

void table_bar(struct table *table, const struct totals *totals, uint64_t whole_ns)
{
	struct table_cell *cell = vec_add(&table->cells);
	double sum_ns = 0;
	long filled = 0;

	cell->is_bar = true;
	/* Rounding the running sum keeps a full bar exactly full. */
	for (enum state state = 0; state < STATE_COUNT && whole_ns; state++) {
		sum_ns += (double)totals->ns[state];

		long end = lround(fmin(sum_ns / (double)whole_ns, 1) * BAR_WIDTH);

		cell->bar[state] = end - filled;
		filled = end;
	}
}

const char *bar_character(const struct terminal *terminal, enum state state)
{
	static const char *const blocks[STATE_COUNT] = { "█", "▒", "░" };
	static const char *const plain[STATE_COUNT] = { "#", "+", "." };

	return terminal->unicode ? blocks[state] : plain[state];
}

static size_t cell_width(const struct table_cell *cell)
{
	if (!cell->is_bar)
		return display_width(cell->text);
	return cell->bar[STATE_ON_CPU] + cell->bar[STATE_RUNNABLE] + cell->bar[STATE_BLOCKED];
}

static void print_cell(const struct terminal *terminal, const struct table_cell *cell)
{
	if (!cell->is_bar) {
		terminal_print(terminal, cell->style, "%s", cell->text);
		return;
	}
	for (enum state state = 0; state < STATE_COUNT; state++) {
		char run[BAR_WIDTH * sizeof("█")] = "";
		char *end = run;

		for (unsigned i = 0; i < cell->bar[state]; i++)
			end = stpcpy(end, bar_character(terminal, state));
		terminal_print(terminal, state_style(state), "%s", run);
	}
}

static bool is_cramped(const struct terminal *terminal, const struct table_cell *cell, size_t start)
{
	return terminal->width && !terminal->clips && !cell->is_bar &&
	       start + MIN(cell_width(cell), WRAPPING_ROOM) > terminal->width;
}

static void print_row(const struct table *table, const struct table_cell *cells,
		      const size_t *widths)
{
	const struct terminal *terminal = table->terminal;
	size_t columns = table->right_aligned.count, column_start = GAP_WIDTH, printed = 0;

	for (size_t i = 0; i < columns; i++) {
		size_t width = cell_width(&cells[i]);

		if (!widths[i])
			continue;
		if (width) {
			size_t start = column_start;

			if (table->right_aligned.items[i])
				start += widths[i] - width;
			/* On one screen, the columns that do not fit are left out. */
			if (terminal->clips &&
			    column_start + (i == columns - 1 && !cells[i].is_bar ? CLIPPING_ROOM
										 : widths[i]) >
				    terminal->width)
				break;
			if (i == columns - 1 && is_cramped(terminal, &cells[i], start)) {
				if (printed)
					terminal_end_line(terminal);
				printed = 0;
				start = UNDER_ROW_INDENT;
			}
			fprintf(terminal->out, "%*s", (int)(start - printed), "");
			if (i == columns - 1 && !cells[i].is_bar && terminal->clips) {
				terminal_clip(terminal, cells[i].style, start, cells[i].text);
				return;
			}
			if (i == columns - 1 && !cells[i].is_bar) {
				terminal_wrap(terminal, cells[i].style, start, terminal->width,
					      cells[i].text);
				return;
			}
			print_cell(terminal, &cells[i]);
			printed = start + width;
		}
		column_start += widths[i] + GAP_WIDTH;
	}
	terminal_end_line(terminal);
}

void table_finish(struct table *table)
{
	size_t columns = table->right_aligned.count;
	size_t rows = table->cells.count / columns;
	AUTO_FREE size_t *widths = xcalloc(columns, sizeof(*widths));
	bool titled = false;

	for (size_t i = columns; i < rows * columns; i++)
		widths[i % columns] = MAX(widths[i % columns], cell_width(&table->cells.items[i]));
	for (size_t i = 0; i < columns; i++) {
		size_t title_width = cell_width(&table->cells.items[i]);

		titled |= title_width > 0;
		if (widths[i])
			widths[i] = MAX(widths[i], title_width);
	}
	for (size_t row = !titled; row < rows && rows > 1; row++)
		print_row(table, table->cells.items + row * columns, widths);
	vec_for_each(cell, &table->cells)
		free(cell->text);
	vec_deinit(&table->cells);
	vec_deinit(&table->right_aligned);
}

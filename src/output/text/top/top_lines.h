/* A live view as lines of styled text, for the screen and for plain snapshots alike. */
#pragma once

#include "analysis/summary/live_view.h"
#include "output/text/terminal.h"

struct top_span {
	char *text; /* printable */
	enum style style;
	bool ends_line;
};

/* Start with { .terminal = ... }, whose width sizes the bars. Lines may still be too long. */
struct top_lines {
	const struct terminal *terminal;
	VEC(struct top_span) spans;
	size_t count;        /* of lines */
	size_t name_columns; /* as top_lines_titles() chose them */
};

void top_lines_deinit(struct top_lines *lines);

/* How many lines the next two make. */
int top_head_line_count(const struct live_view *view);
/* The time and the target, the sums and the requests; the columns' titles. */
void top_lines_summary(struct top_lines *lines, const struct live_view *view, const live_rows *rows,
		       const struct live_selection *selection);
void top_lines_titles(struct top_lines *lines, const struct live_view *view);
/* One line. */
void top_lines_thread(struct top_lines *lines, const struct live_view *view,
		      const struct live_thread *thread);
/* Where its time went: the stacks, and under each its wakers with theirs. */
void top_lines_places(struct top_lines *lines, const struct live_view *view,
		      const struct live_thread *thread);
void top_lines_add(struct top_lines *lines, enum style style, const char *text);
/* Breaks the lines that are wider than the terminal. */
void top_lines_wrap(struct top_lines *lines);

/* One whole snapshot; `with_places` adds those of each thread. */
void top_print_snapshot(const struct terminal *terminal, const struct live_view *view,
			const struct live_selection *selection, bool with_places);

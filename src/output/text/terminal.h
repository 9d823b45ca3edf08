/* Text for people. All that is printed here goes through text_printable(), formats included, so a
 * line ends only through terminal_end_line(). */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#include "store/record.h"

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_WARNING,
	STYLE_COMMAND,
	STYLE_ON_CPU,
	STYLE_RUNNABLE,
	STYLE_BLOCKED,
};

struct terminal {
	FILE *out;
	size_t width;  /* in columns; 0 for a file or a pipe */
	size_t height; /* in lines; likewise */
	bool clips;    /* a table's last cell is cut off at the width, and does not wrap */
	bool colour;   /* only on a terminal, and not under NO_COLOR or TERM=dumb */
	bool unicode;  /* the locale is UTF-8, so bars may use block characters */
};

struct terminal terminal_of(FILE *out);

/* For output that must fit one screen. A file or a pipe gets a usual size, or that in $COLUMNS. */
struct terminal terminal_as_screen(struct terminal terminal);

enum style state_style(enum state state);

/* The columns that printable text takes. */
size_t display_width(const char *text);

/* The text as it would be printed. The caller frees it. */
char *terminal_format(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

void terminal_print(const struct terminal *terminal, enum style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void terminal_end_line(const struct terminal *terminal);
/* A blank line, and a title in bold with a dim remark after it, which may be NULL. */
void terminal_heading(const struct terminal *terminal, const char *title, const char *remark);

/* Whole lines, broken at spaces. The first starts with `lead`; the others are indented as far. */
void terminal_paragraph(const struct terminal *terminal, enum style style, const char *lead,
			const char *format, ...) __attribute__((format(printf, 4, 5)));
/* Ends a line whose first `indent` columns are taken, going on at that column after a break. */
void terminal_wrap(const struct terminal *terminal, enum style style, size_t indent, size_t width,
		   const char *printable);
/* The same on one line, cut off at the terminal's width. */
void terminal_clip(const struct terminal *terminal, enum style style, size_t indent,
		   const char *printable);

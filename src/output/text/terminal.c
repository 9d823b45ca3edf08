#include "output/text/terminal.h"

#include <ctype.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>
#include <wchar.h>

#include "base/memory.h"
#include "base/text.h"

enum {
	PROSE_WIDTH = 100,
	NARROWEST_TEXT = 24,
	LEAST_HEIGHT = 24,
	USUAL_HEIGHT = 40,
};

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] ? value : NULL;
}

struct terminal terminal_of(FILE *out)
{
	const char *locale = variable("LC_ALL") ?: variable("LC_CTYPE") ?: variable("LANG") ?: "C";
	struct terminal terminal = {
		.out = out,
		.unicode = strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"),
	};
	struct winsize size = { 0 };

	if (!isatty(fileno(out)))
		return terminal;
	terminal.colour = !variable("NO_COLOR") && strcmp(variable("TERM") ?: "", "dumb") != 0;
	terminal.width =
		!ioctl(fileno(out), TIOCGWINSZ, &size) && size.ws_col ? size.ws_col : PROSE_WIDTH;
	terminal.height = size.ws_row;
	return terminal;
}

struct terminal terminal_as_screen(struct terminal terminal)
{
	size_t columns = strtoul(variable("COLUMNS") ?: "0", NULL, 10);

	terminal.width = terminal.width ?: columns ?: PROSE_WIDTH;
	terminal.height = terminal.height ? MAX(terminal.height, LEAST_HEIGHT) : USUAL_HEIGHT;
	terminal.clips = true;
	return terminal;
}

enum style state_style(enum state state)
{
	static const enum style styles[STATE_COUNT] = { STYLE_ON_CPU, STYLE_RUNNABLE,
							STYLE_BLOCKED };

	return styles[state];
}

static size_t width_of(const char *text, size_t length)
{
	/* Our text is UTF-8 whatever the user's locale is. */
	static locale_t utf8;
	size_t width = 0;

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

	locale_t previous = uselocale(utf8);

	for (size_t i = 0; i < length; i++) {
		mbstate_t state = { 0 };
		wchar_t character;

		if ((text[i] & 0xc0) == 0x80)
			continue;
		if ((ssize_t)mbrtowc(&character, text + i, length - i, &state) > 0 &&
		    wcwidth(character) >= 0)
			width += wcwidth(character);
		else
			width++;
	}
	uselocale(previous);
	return width;
}

size_t display_width(const char *text)
{
	return width_of(text, strlen(text));
}

static void put_styled(const struct terminal *terminal, enum style style, const char *text,
		       size_t length)
{
	static const char *const codes[] = {
		[STYLE_BOLD] = "1",     [STYLE_DIM] = "2",     [STYLE_WARNING] = "1;31",
		[STYLE_COMMAND] = "36", [STYLE_ON_CPU] = "33", [STYLE_RUNNABLE] = "35",
		[STYLE_BLOCKED] = "34",
	};

	if (terminal->colour && style != STYLE_PLAIN && length)
		fprintf(terminal->out, "\033[%sm%.*s\033[0m", codes[style], (int)length, text);
	else
		fwrite(text, 1, length, terminal->out);
}

void terminal_print(const struct terminal *terminal, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = terminal_format(format, arguments);
	va_end(arguments);
	put_styled(terminal, style, text, strlen(text));
}

char *terminal_format(const char *format, va_list arguments)
{
	char *raw;

	if (vasprintf(&raw, format, arguments) < 0)
		return xstrdup("");

	char *printable = text_printable(raw);

	free(raw);
	return printable;
}

void terminal_end_line(const struct terminal *terminal)
{
	fputc('\n', terminal->out);
}

void terminal_heading(const struct terminal *terminal, const char *title, const char *remark)
{
	terminal_end_line(terminal);
	terminal_print(terminal, STYLE_BOLD, "%s", title);
	if (remark &&
	    (!terminal->clips ||
	     display_width(title) + display_width(remark) + strlen(" ()") <= terminal->width))
		terminal_print(terminal, STYLE_DIM, " (%s)", remark);
	terminal_end_line(terminal);
}

static size_t spaces_and_letters(const char *text)
{
	size_t spaces = strspn(text, " ");

	return spaces + strcspn(text + spaces, " ");
}

/* "80.1 ms" and "(tid 12)" are one word. */
static size_t word_length(const char *text)
{
	size_t length = spaces_and_letters(text), next = spaces_and_letters(text + length);
	bool opens = text[strspn(text, " ")] == '(' && !memchr(text, ')', length);
	bool has_unit =
		length && isdigit((unsigned char)text[length - 1]) && next <= strlen(" MiB");

	return opens || has_unit ? length + next : length;
}

/* The bytes of as many words as fit; at least one word, since a name must stay searchable. */
static size_t fitting_length(const char *text, size_t room)
{
	size_t length = 0, width = 0;

	while (text[length]) {
		size_t word = word_length(text + length);

		width += width_of(text + length, word);
		if (length && width > room)
			break;
		length += word;
	}
	return length;
}

/* The bytes of as many characters as fit. */
static size_t clipped_length(const char *text, size_t room)
{
	size_t length = 0;

	for (size_t width = 0, size; text[length]; length += size) {
		for (size = 1; (text[length + size] & 0xc0) == 0x80;)
			size++;
		width += width_of(text + length, size);
		if (length && width > room)
			break;
	}
	return length;
}

void terminal_clip(const struct terminal *terminal, enum style style, size_t indent,
		   const char *printable)
{
	size_t room = terminal->width - MIN(indent, terminal->width);

	if (display_width(printable) <= room) {
		put_styled(terminal, style, printable, strlen(printable));
	} else if (room > strlen("...")) {
		put_styled(terminal, style, printable,
			   clipped_length(printable, room - strlen("...")));
		put_styled(terminal, style, "...", strlen("..."));
	}
	terminal_end_line(terminal);
}

void terminal_wrap(const struct terminal *terminal, enum style style, size_t indent, size_t width,
		   const char *printable)
{
	size_t room = width ? MAX(width, indent + NARROWEST_TEXT) - indent : SIZE_MAX;

	for (;;) {
		size_t length = fitting_length(printable, room);

		if (terminal->clips)
			length = MIN(length, clipped_length(printable, room));
		put_styled(terminal, style, printable, length);
		terminal_end_line(terminal);
		printable += length + strspn(printable + length, " ");
		if (!*printable)
			return;
		fprintf(terminal->out, "%*s", (int)indent, "");
	}
}

void terminal_paragraph(const struct terminal *terminal, enum style style, const char *lead,
			const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = terminal_format(format, arguments);
	va_end(arguments);
	terminal_print(terminal, STYLE_PLAIN, "%s", lead);
	terminal_wrap(terminal, style, display_width(lead),
		      MIN(terminal->width ?: PROSE_WIDTH, PROSE_WIDTH), text);
}

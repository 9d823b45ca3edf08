#include "output/text/top/top_screen.h"

#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <wchar.h>

#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "output/text/top/top_lines.h"

enum {
	KEY_ESCAPE = 27,
	KEY_DELETE_BACK = 127,
	KEY_REDRAW = 'L' - '@',
	FILTER_BYTES_MAX = 128,
};

struct top_screen {
	SCREEN *curses;
	struct terminal terminal;
	int real_stderr, held_stderr;
	struct live_view *view;   /* NULL before the first */
	struct live_view *newest; /* held back by the pause */
	struct live_selection selection;
	char filter[FILTER_BYTES_MAX];
	live_rows rows;
	/* Once the user has chosen a thread, the cursor stays on it as the order changes. */
	uint32_t chosen_tid;
	long cursor, first_row, first_line;
	bool in_thread, in_help, typing, paused, quit;
};

static const char *const help[] = {
	"Up, Down, k, j   Move or scroll; also PgUp, PgDn, Home, End",
	"Enter, Right     The thread's stacks and wakers",
	"Esc, Left        Back; in the list, drop the filter",
	"/                Filter by name, id, or the top wait's reason or object",
	"d c r b          Sort by demand (on-CPU + runnable), on-CPU, runnable, blocked",
	"w n t            Sort by switches, name, thread id",
	"s, R             The next order; reverse it",
	"Space, p         Pause or go on",
	"Ctrl-L           Draw again",
	"q                Quit",
};

/* By enum live_order. */
static const char order_keys[] = "dcrbwnt";

/* A message in the middle of the screen would be torn, and gone at the next refresh. */
static void hold_stderr(struct top_screen *screen)
{
	screen->held_stderr = isatty(STDERR_FILENO) ? memfd_create("stderr", MFD_CLOEXEC) : -1;
	screen->real_stderr = screen->held_stderr >= 0 ? dup(STDERR_FILENO) : -1;
	if (screen->real_stderr >= 0)
		dup2(screen->held_stderr, STDERR_FILENO);
}

static void release_stderr(struct top_screen *screen)
{
	char bytes[4096];
	ssize_t size;

	if (screen->real_stderr >= 0) {
		dup2(screen->real_stderr, STDERR_FILENO);
		lseek(screen->held_stderr, 0, SEEK_SET);
		while ((size = read(screen->held_stderr, bytes, sizeof(bytes))) > 0)
			fwrite(bytes, 1, size, stderr);
	}
	close_pointee(&screen->real_stderr);
	close_pointee(&screen->held_stderr);
}

static struct top_screen *open_screen;

/* Running out of memory exits at once. */
static void close_at_exit(void)
{
	top_screen_close(open_screen);
}

static void set_up_colours(void)
{
	static const short colours[] = { [STYLE_WARNING] = COLOR_RED,
					 [STYLE_COMMAND] = COLOR_CYAN,
					 [STYLE_ON_CPU] = COLOR_YELLOW,
					 [STYLE_RUNNABLE] = COLOR_MAGENTA,
					 [STYLE_BLOCKED] = COLOR_BLUE };

	start_color();
	use_default_colors();
	for (int style = STYLE_WARNING; style < (int)ARRAY_SIZE(colours); style++)
		init_pair((short)style, colours[style], -1);
}

struct top_screen *top_screen_open(const struct live_selection *selection)
{
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return NULL;
	setlocale(LC_CTYPE, "");

	SCREEN *curses = newterm(NULL, stdout, stdin);

	if (!curses)
		return NULL;
	if (!tigetstr("cup")) {
		endwin();
		delscreen(curses);
		return NULL;
	}

	struct top_screen *screen = xcalloc(1, sizeof(*screen));

	screen->curses = curses;
	screen->terminal = terminal_of(stdout);
	screen->terminal.unicode = !strcmp(nl_langinfo(CODESET), "UTF-8");
	screen->terminal.colour &= has_colors();
	screen->selection = *selection;
	screen->selection.text = screen->filter;
	snprintf(screen->filter, sizeof(screen->filter), "%s", selection->text ?: "");
	if (screen->terminal.colour)
		set_up_colours();
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(25);
	curs_set(0);
	hold_stderr(screen);
	open_screen = screen;
	atexit(close_at_exit);
	top_screen_show(screen, NULL);
	return screen;
}

void top_screen_close(struct top_screen *screen)
{
	if (!screen)
		return;
	open_screen = NULL;
	endwin();
	delscreen(screen->curses);
	release_stderr(screen);
	live_view_destroy(screen->view);
	live_view_destroy(screen->newest);
	vec_deinit(&screen->rows);
	free(screen);
}

static attr_t attributes_of(const struct top_screen *screen, enum style style)
{
	attr_t weight = style == STYLE_BOLD || style == STYLE_WARNING ? A_BOLD
			: style == STYLE_DIM                          ? A_DIM
								      : A_NORMAL;

	return screen->terminal.colour && style >= STYLE_WARNING ? weight | COLOR_PAIR(style)
								 : weight;
}

/* Up to the right edge. What the locale cannot show is a question mark. */
static int draw_text(int y, int x, const char *text)
{
	while (*text) {
		mbstate_t state = { 0 };
		wchar_t character = 0;
		ssize_t length = (ssize_t)mbrtowc(&character, text, MB_CUR_MAX, &state);

		if (length <= 0 || wcwidth(character) < 0) {
			character = L'?';
			for (length = 1; (text[length] & 0xc0) == 0x80;)
				length++;
		}
		if (x + wcwidth(character) > COLS)
			return COLS;
		mvaddnwstr(y, x, &character, 1);
		x += wcwidth(character);
		text += length;
	}
	return x;
}

/* From line `skip` on, at row y and down to the footer. Empties the lines. */
static int draw_lines(const struct top_screen *screen, struct top_lines *lines, int y, long skip)
{
	int x = 0;

	vec_for_each(span, &lines->spans) {
		if (skip) {
			skip -= span->ends_line;
		} else if (span->ends_line) {
			y++;
			x = 0;
		} else if (y < LINES - 1) {
			attrset(attributes_of(screen, span->style));
			x = draw_text(y, x, span->text);
		}
	}
	top_lines_deinit(lines);
	return y;
}

static long clamp(long value, long least, long most)
{
	return MAX(least, MIN(value, most));
}

static long body_height(const struct top_screen *screen)
{
	return MAX(1, LINES - top_head_line_count(screen->view) - 1);
}

static void draw_list(struct top_screen *screen, struct top_lines *lines)
{
	long count = (long)screen->rows.count, height = body_height(screen);

	screen->first_row = clamp(screen->first_row, screen->cursor - height + 1, screen->cursor);
	screen->first_row = clamp(screen->first_row, 0, count - height);
	for (long row = screen->first_row; row < MIN(count, screen->first_row + height); row++)
		top_lines_thread(lines, screen->view, screen->rows.items[row]);
	if (!count)
		top_lines_add(lines, STYLE_DIM, "No thread to show.");
	draw_lines(screen, lines, top_head_line_count(screen->view), 0);
	if (count)
		mvchgat(top_head_line_count(screen->view) + screen->cursor - screen->first_row, 0,
			-1, A_REVERSE, 0, NULL);
}

static void draw_thread(struct top_screen *screen, struct top_lines *lines)
{
	const struct live_thread *chosen = NULL;

	vec_for_each(thread, &screen->view->threads) {
		if (thread->tid == screen->chosen_tid)
			chosen = thread;
	}
	if (!chosen) {
		top_lines_add(lines, STYLE_DIM, "The thread has ended, or has left the target.");
		draw_lines(screen, lines, top_head_line_count(screen->view), 0);
		return;
	}
	top_lines_thread(lines, screen->view, chosen);
	draw_lines(screen, lines, top_head_line_count(screen->view), 0);
	top_lines_places(lines, screen->view, chosen);
	top_lines_wrap(lines);
	screen->first_line =
		clamp(screen->first_line, 0, (long)lines->count - body_height(screen) + 1);
	draw_lines(screen, lines, top_head_line_count(screen->view) + 1, screen->first_line);
}

static void draw_help(const struct top_screen *screen, struct top_lines *lines)
{
	for (size_t i = 0; i < ARRAY_SIZE(help); i++)
		top_lines_add(lines, STYLE_PLAIN, help[i]);
	top_lines_add(lines, STYLE_PLAIN, "");
	for (size_t i = 0; screen->view && i < screen->view->notes.count; i++)
		top_lines_add(lines, STYLE_WARNING,
			      catalog_string(screen->view->catalog, screen->view->notes.items[i]));
	top_lines_wrap(lines);
	draw_lines(screen, lines, 0, 0);
}

static void draw_footer(const struct top_screen *screen)
{
	const char *keys = screen->in_help ? "Any key: back"
			   : screen->in_thread
				   ? "Esc back  Up/Down scroll  Space pause  ? help  q quit"
				   : "Enter stacks  / filter  s sort  Space pause  ? help  q quit";
	int x = 0;

	attrset(attributes_of(screen, STYLE_WARNING));
	if (screen->paused)
		x = draw_text(LINES - 1, x, "Paused  ");
	if (screen->view && screen->view->notes.count && !screen->in_help)
		x = draw_text(LINES - 1, x, "Warnings: see ?  ");
	attrset(attributes_of(screen, STYLE_COMMAND));
	if (screen->typing)
		draw_text(LINES - 1, draw_text(LINES - 1, x, "Filter: "), screen->filter);
	else
		draw_text(LINES - 1, x, keys);
}

static void select_rows(struct top_screen *screen)
{
	live_view_select(screen->view, &screen->selection, &screen->rows);
	screen->cursor = clamp(screen->cursor, 0, (long)screen->rows.count - 1);
	for (size_t row = 0; row < screen->rows.count && screen->chosen_tid; row++) {
		if (screen->rows.items[row]->tid == screen->chosen_tid)
			screen->cursor = (long)row;
	}
}

static void draw(struct top_screen *screen)
{
	struct top_lines lines = { .terminal = &screen->terminal };

	screen->terminal.width = COLS;
	erase();
	if (screen->view)
		select_rows(screen);
	if (screen->in_help) {
		draw_help(screen, &lines);
	} else if (!screen->view) {
		top_lines_add(&lines, STYLE_DIM, "Collecting the first interval...");
		draw_lines(screen, &lines, 0, 0);
	} else {
		top_lines_summary(&lines, screen->view, &screen->rows, &screen->selection);
		top_lines_titles(&lines, screen->view);
		draw_lines(screen, &lines, 0, 0);
		(screen->in_thread ? draw_thread : draw_list)(screen, &lines);
	}
	draw_footer(screen);
	refresh();
}

void top_screen_show(struct top_screen *screen, struct live_view *view)
{
	struct live_view **slot = screen->paused && screen->view ? &screen->newest : &screen->view;

	live_view_destroy(*slot);
	*slot = view;
	draw(screen);
}

static void move_by(struct top_screen *screen, long steps)
{
	if (screen->in_thread) {
		screen->first_line += steps;
	} else if (screen->rows.count) {
		screen->cursor = clamp(screen->cursor + steps, 0, (long)screen->rows.count - 1);
		screen->chosen_tid = screen->rows.items[screen->cursor]->tid;
	}
}

static void back_to_the_top(struct top_screen *screen)
{
	if (!screen->in_thread)
		screen->cursor = screen->chosen_tid = 0;
	screen->first_line = 0;
}

static void type_key(struct top_screen *screen, int key)
{
	size_t length = strlen(screen->filter);

	if (key == '\n' || key == KEY_ENTER || key == KEY_ESCAPE) {
		screen->typing = false;
		length = key == KEY_ESCAPE ? 0 : length;
	} else if (key == KEY_BACKSPACE || key == KEY_DELETE_BACK || key == '\b') {
		while (length && (screen->filter[--length] & 0xc0) == 0x80)
			;
	} else if (key >= ' ' && key < KEY_MIN && length + 1 < sizeof(screen->filter)) {
		screen->filter[length++] = (char)key;
	}
	screen->filter[length] = '\0';
	back_to_the_top(screen);
}

static long steps_of(const struct top_screen *screen, int key)
{
	switch (key) {
	case KEY_UP:
	case 'k':
		return -1;
	case KEY_DOWN:
	case 'j':
		return 1;
	case KEY_PPAGE:
		return -body_height(screen);
	case KEY_NPAGE:
		return body_height(screen);
	case KEY_END:
		return INT32_MAX;
	default:
		return 0;
	}
}

static void sort_key(struct top_screen *screen, int key)
{
	struct live_selection *selection = &screen->selection;
	const char *order = key > 0 && key < KEY_MIN ? strchr(order_keys, key) : NULL;

	if (order)
		selection->order = order - order_keys;
	else if (key == 's')
		selection->order = (selection->order + 1) % LIVE_ORDER_COUNT;
	else if (key == 'R')
		selection->reversed = !selection->reversed;
	else
		return;
	back_to_the_top(screen);
}

static void command_key(struct top_screen *screen, int key)
{
	switch (key) {
	case 'q':
	case 'Q':
		screen->quit = true;
		break;
	case '\n':
	case KEY_ENTER:
	case KEY_RIGHT:
		move_by(screen, 0);
		screen->in_thread |= screen->rows.count > 0;
		screen->first_line = 0;
		break;
	case KEY_ESCAPE:
	case KEY_LEFT:
		if (!screen->in_thread)
			screen->filter[0] = '\0';
		screen->in_thread = false;
		break;
	case '/':
		screen->in_thread = false;
		screen->typing = true;
		screen->filter[0] = '\0';
		break;
	case ' ':
	case 'p':
		screen->paused = !screen->paused;
		if (screen->newest)
			top_screen_show(screen, TAKE(screen->newest));
		break;
	case '?':
	case 'h':
		screen->in_help = true;
		break;
	case KEY_HOME:
		back_to_the_top(screen);
		break;
	case KEY_REDRAW:
		clearok(stdscr, TRUE);
		break;
	default:
		sort_key(screen, key);
		break;
	}
}

static void take_key(struct top_screen *screen, int key)
{
	if (screen->typing)
		type_key(screen, key);
	else if (screen->in_help)
		screen->in_help = false;
	else if (steps_of(screen, key))
		move_by(screen, steps_of(screen, key));
	else
		command_key(screen, key);
}

bool top_screen_poll(struct top_screen *screen)
{
	struct pollfd input = { .fd = STDIN_FILENO };

	if (poll(&input, 1, 0) > 0)
		return false; /* the terminal has hung up */
	for (int key; !screen->quit && (key = getch()) != ERR;) {
		if (key != KEY_RESIZE)
			take_key(screen, key);
		draw(screen);
	}
	return !screen->quit;
}

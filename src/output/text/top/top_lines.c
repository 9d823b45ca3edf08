#include "output/text/top/top_lines.h"

#include <sys/param.h>

#include "analysis/scan/interval.h"
#include "base/units.h"
#include "output/text/table.h"
#include "output/words/wording.h"

enum {
	NAME_COLUMNS_MAX = 15,
	WRAP_INDENT = 12,
	NOW_COLUMNS = 17,
	/* From these widths on there is room for a column. */
	WIDTH_FOR_NOW = 120,
	WIDTH_FOR_SWITCHES = 140,
	WIDTH_FOR_PID = 150,
	PLACES_SHOWN = 20,
	WAKERS_SHOWN = 4,
	ENDPOINTS_SHOWN = 4,
};

void top_lines_deinit(struct top_lines *lines)
{
	vec_for_each(span, &lines->spans)
		free(span->text);
	vec_deinit(&lines->spans);
	lines->count = 0;
}

__attribute__((format(printf, 3, 4))) static void put(struct top_lines *lines, enum style style,
						      const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vec_push(&lines->spans, (struct top_span){ .text = terminal_format(format, arguments),
						   .style = style,
						   .ends_line = false });
	va_end(arguments);
}

static void end_line(struct top_lines *lines)
{
	vec_push(&lines->spans,
		 (struct top_span){ .text = xstrdup(""), .style = STYLE_PLAIN, .ends_line = true });
	lines->count++;
}

void top_lines_add(struct top_lines *lines, enum style style, const char *text)
{
	put(lines, style, "%s", text);
	end_line(lines);
}

/* Fills the last span up to a width, and adds the gap to the next column. */
static void pad(struct top_lines *lines, size_t columns)
{
	size_t width = display_width(lines->spans.items[lines->spans.count - 1].text);

	put(lines, STYLE_PLAIN, "%*s ", (int)(columns - MIN(columns, width)), "");
}

static bool has_room(const struct top_lines *lines, size_t width)
{
	return !lines->terminal->width || lines->terminal->width >= width;
}

static int bar_columns(const struct top_lines *lines)
{
	return has_room(lines, 160) ? 10 : has_room(lines, 110) ? 7 : has_room(lines, 76) ? 4 : 0;
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void put_clock(struct top_lines *lines, uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	struct tm local = { 0 };

	localtime_r(&seconds, &local);
	put(lines, STYLE_BOLD, "%02d:%02d:%02d", local.tm_hour, local.tm_min, local.tm_sec);
}

int top_head_line_count(const struct live_view *view)
{
	return 3 +
	       (view ? (int)MIN(view->endpoints.count, ENDPOINTS_SHOWN) + !!view->stalls.count : 0);
}

static void put_endpoint(struct top_lines *lines, const struct live_view *view,
			 const struct endpoint_totals *totals)
{
	const struct request_counts *counts = &totals->counts;

	put(lines, STYLE_BOLD, "%-6s ", request_role_name(totals->role));
	put(lines, STYLE_PLAIN, "%s  ", catalog_object_text(view->catalog, totals->endpoint));
	if (!endpoint_has_turns(totals)) {
		put(lines, STYLE_DIM, "takes no turns, so it has no latency");
		return;
	}
	put(lines, STYLE_PLAIN, "%s request%s", format_count(counts->answered).text,
	    plural(counts->answered));
	if (counts->answered)
		put(lines, STYLE_PLAIN, ", p50 %s, p99 %s, %.0f%% queued",
		    format_duration(endpoint_percentile_ns(totals, 50)).text,
		    format_duration(endpoint_percentile_ns(totals, 99)).text,
		    percent(counts->queue_ns, counts->total_ns));
	if (counts->abandoned)
		put(lines, STYLE_WARNING, ", %s abandoned", format_count(counts->abandoned).text);
}

static void put_requests(struct top_lines *lines, const struct live_view *view)
{
	const struct stall_totals *stalls = &view->stalls;

	for (size_t i = 0; i < MIN(view->endpoints.count, ENDPOINTS_SHOWN); i++) {
		put_endpoint(lines, view, &view->endpoints.items[i]);
		end_line(lines);
	}
	if (stalls->count) {
		put(lines, STYLE_WARNING, "%s event-loop stall%s, %s in all, the longest %s",
		    format_count(stalls->count).text, plural(stalls->count),
		    format_duration(stalls->total_ns).text, format_duration(stalls->max_ns).text);
		end_line(lines);
	}
}

void top_lines_summary(struct top_lines *lines, const struct live_view *view, const live_rows *rows,
		       const struct live_selection *selection)
{
	struct totals sums = { 0 };

	put_clock(lines, view->end_unix_ns);
	put(lines, STYLE_PLAIN, "  last %s  ", format_duration(view->duration_ns).text);
	if (view->lost)
		put(lines, STYLE_WARNING, "%s events lost so far  ", format_count(view->lost).text);
	put(lines, STYLE_PLAIN, "by %s%s  %s", live_order_name(selection->order),
	    selection->reversed ? ", reversed" : "", catalog_string(view->catalog, view->target));
	end_line(lines);

	vec_for_each(row, rows)
		totals_add(&sums, &(*row)->totals);
	if (selection->text && selection->text[0])
		put(lines, STYLE_BOLD, "'%s': %zu of ", selection->text, rows->count);
	put(lines, STYLE_PLAIN, "%zu thread%s; on average", view->threads.count,
	    plural(view->threads.count));
	for (int state = 0; state < STATE_COUNT; state++)
		put(lines, state_style(state), " %.2f %s%s",
		    percent(sums.ns[state], view->duration_ns) / 100, state_name(state),
		    state < STATE_BLOCKED ? "," : "");
	end_line(lines);
	put_requests(lines, view);
}

/* What the names leave over goes to the object, which is often cut short. */
static size_t name_columns(const struct top_lines *lines, const struct live_view *view)
{
	size_t columns = has_room(lines, WIDTH_FOR_NOW) ? NAME_COLUMNS_MAX : strlen("THREAD");

	vec_for_each(thread, &view->threads)
		columns = MAX(columns, strlen(catalog_string(view->catalog, thread->comm)));
	return MIN(columns, NAME_COLUMNS_MAX);
}

void top_lines_titles(struct top_lines *lines, const struct live_view *view)
{
	static const char *const long_titles[STATE_COUNT] = { "ON-CPU", "RUNNABLE", "BLOCKED" };
	static const char *const short_titles[STATE_COUNT] = { "CPU", "RUNQ", "BLOCK" };
	int bar = bar_columns(lines);

	lines->name_columns = name_columns(lines, view);
	if (has_room(lines, WIDTH_FOR_PID))
		put(lines, STYLE_BOLD, "%7s ", "PID");
	put(lines, STYLE_BOLD, "%7s %-*s ", "TID", (int)lines->name_columns, "THREAD");
	for (int state = 0; state < STATE_COUNT; state++)
		put(lines, STYLE_BOLD, bar ? "%-*s " : "%*s ", bar ? bar + 7 : 6,
		    (bar ? long_titles : short_titles)[state]);
	if (has_room(lines, WIDTH_FOR_SWITCHES))
		put(lines, STYLE_BOLD, "%10s ", "SWITCHES/S");
	if (has_room(lines, WIDTH_FOR_NOW))
		put(lines, STYLE_BOLD, "%-*s ", NOW_COLUMNS, "NOW");
	put(lines, STYLE_BOLD, "TOP WAIT");
	end_line(lines);
}

static void put_bar(struct top_lines *lines, enum state state, uint64_t ns, uint64_t whole_ns)
{
	int columns = bar_columns(lines);
	int filled = (int)MIN((proportion((uint64_t)2 * columns, ns, whole_ns) + 1) / 2,
			      (uint64_t)columns);
	char bar[64] = "", *end = bar;

	for (int i = 0; i < filled; i++)
		end = stpcpy(end, bar_character(lines->terminal, state));
	put(lines, ns ? STYLE_PLAIN : STYLE_DIM, "%5.1f%% ", percent(ns, whole_ns));
	if (columns)
		put(lines, state_style(state), "%s%*s ", bar, columns - filled, "");
}

static void put_now(struct top_lines *lines, const struct live_thread *thread)
{
	if (!thread->alive)
		put(lines, STYLE_DIM, "gone");
	else if (thread->state == STATE_ON_CPU)
		put(lines, STYLE_ON_CPU, "%s", state_name(STATE_ON_CPU));
	else
		put(lines, state_style(thread->state), "%s %s%s", state_name(thread->state),
		    thread->waiting_longer ? ">" : "", format_duration(thread->waiting_ns).text);
}

static void put_wait(struct top_lines *lines, const struct live_view *view,
		     const struct live_place *place)
{
	put(lines, state_style(place->state), "%s", live_place_label(place));
	if (place->object)
		put(lines, STYLE_PLAIN, " %s", catalog_object_text(view->catalog, place->object));
}

void top_lines_thread(struct top_lines *lines, const struct live_view *view,
		      const struct live_thread *thread)
{
	if (has_room(lines, WIDTH_FOR_PID))
		put(lines, STYLE_PLAIN, "%7u ", thread->pid);
	put(lines, STYLE_PLAIN, "%7u ", thread->tid);
	put(lines, STYLE_PLAIN, "%s", catalog_string(view->catalog, thread->comm));
	pad(lines, lines->name_columns);
	for (int state = 0; state < STATE_COUNT; state++)
		put_bar(lines, state, thread->totals.ns[state], view->duration_ns);
	if (has_room(lines, WIDTH_FOR_SWITCHES))
		put(lines, STYLE_PLAIN, "%10s ",
		    format_count(proportion(thread->switches, NS_PER_S, view->duration_ns)).text);
	if (has_room(lines, WIDTH_FOR_NOW)) {
		put_now(lines, thread);
		pad(lines, NOW_COLUMNS);
	}
	if (thread->top_wait.ns)
		put_wait(lines, view, &thread->top_wait);
	end_line(lines);
}

static void put_stack(struct top_lines *lines, const struct catalog *catalog, stack_id stack,
		      int indent)
{
	while (stack) {
		frame_id id = catalog_stack(catalog, stack).frame;
		const struct frame *frame = catalog_frame(catalog, id);
		size_t repeats = 0;

		for (; stack && catalog_stack(catalog, stack).frame == id; repeats++)
			stack = catalog_stack(catalog, stack).caller;
		put(lines, frame->kind == FRAME_KERNEL ? STYLE_DIM : STYLE_PLAIN, "%*s%s%s", indent,
		    "", catalog_string(catalog, frame->name),
		    frame->kind == FRAME_KERNEL ? "_[k]" : "");
		if (repeats > 1)
			put(lines, STYLE_DIM, " (%zu times)", repeats);
		end_line(lines);
	}
}

static void put_waker(struct top_lines *lines, const struct live_view *view,
		      const struct live_waker *sum)
{
	const struct waker *waker = &sum->waker;

	put(lines, STYLE_BOLD, "          woken by ");
	if (waker->kind == WAKER_THREAD)
		put(lines, STYLE_BOLD, "%s (%u)", catalog_string(view->catalog, waker->task.comm),
		    waker->task.tid);
	else
		put(lines, STYLE_BOLD, "%s", waker_kind_name(waker->kind));
	if (waker->source)
		put(lines, STYLE_BOLD, " (%s)", catalog_string(view->catalog, waker->source));
	put(lines, STYLE_PLAIN, ": %s wait%s, %s", format_count(sum->count).text,
	    plural(sum->count), format_duration(sum->ns).text);
	end_line(lines);
	put_stack(lines, view->catalog, waker->stack, 14);
}

static void put_rest(struct top_lines *lines, int indent, size_t count, size_t shown,
		     const char *things)
{
	if (count > shown) {
		put(lines, STYLE_DIM, "%*sand %zu more %s, each with less time", indent, "",
		    count - shown, things);
		end_line(lines);
	}
}

static void put_place(struct top_lines *lines, const struct live_view *view,
		      const struct live_place *place)
{
	put(lines, STYLE_BOLD, "%6.1f%% %s  ", percent(place->ns, view->duration_ns),
	    format_duration(place->ns).text);
	if (place->reason)
		put(lines, state_style(place->state), "%s: ", state_name(place->state));
	put_wait(lines, view, place);
	if (place->lock_owner_tid)
		put(lines, STYLE_BOLD, ", held by %s (%u)",
		    catalog_string(view->catalog, place->lock_owner_comm), place->lock_owner_tid);
	end_line(lines);
	put_stack(lines, view->catalog, place->stack, 10);
	for (size_t i = 0; i < MIN(place->wakers.count, WAKERS_SHOWN); i++)
		put_waker(lines, view, &place->wakers.items[i]);
	put_rest(lines, 10, place->wakers.count, WAKERS_SHOWN, "wakers");
}

void top_lines_places(struct top_lines *lines, const struct live_view *view,
		      const struct live_thread *thread)
{
	if (!has_room(lines, WIDTH_FOR_NOW)) {
		put(lines, STYLE_PLAIN, "        now: ");
		put_now(lines, thread);
		end_line(lines);
	}
	for (size_t i = 0; i < MIN(thread->places.count, PLACES_SHOWN); i++) {
		end_line(lines);
		put_place(lines, view, &thread->places.items[i]);
	}
	put_rest(lines, 8, thread->places.count, PLACES_SHOWN, "stacks");
}

static void put_wrapped(struct top_lines *lines, const struct top_span *span, size_t *column)
{
	const char *start = span->text, *at = start;

	while (*at) {
		char character[8] = { *at };
		size_t length = 1;

		for (; (at[length] & 0xc0) == 0x80; length++)
			character[length] = at[length];
		*column += display_width(character);
		if (*column > lines->terminal->width) {
			put(lines, span->style, "%.*s", (int)(at - start), start);
			end_line(lines);
			put(lines, STYLE_PLAIN, "%*s", WRAP_INDENT, "");
			*column = WRAP_INDENT + display_width(character);
			start = at;
		}
		at += length;
	}
	put(lines, span->style, "%s", start);
}

void top_lines_wrap(struct top_lines *lines)
{
	struct top_lines wrapped = { .terminal = lines->terminal,
				     .name_columns = lines->name_columns };
	size_t column = 0;

	if (lines->terminal->width < (size_t)2 * WRAP_INDENT)
		return;
	vec_for_each(span, &lines->spans) {
		if (span->ends_line) {
			end_line(&wrapped);
			column = 0;
		} else {
			put_wrapped(&wrapped, span, &column);
		}
	}
	top_lines_deinit(lines);
	*lines = wrapped;
}

static void print_lines(struct top_lines *lines)
{
	vec_for_each(span, &lines->spans) {
		terminal_print(lines->terminal, span->style, "%s", span->text);
		if (span->ends_line)
			terminal_end_line(lines->terminal);
	}
	top_lines_deinit(lines);
}

void top_print_snapshot(const struct terminal *terminal, const struct live_view *view,
			const struct live_selection *selection, bool with_places)
{
	struct top_lines lines = { .terminal = terminal };
	live_rows rows = { 0 };

	live_view_select(view, selection, &rows);
	top_lines_summary(&lines, view, &rows, selection);
	top_lines_titles(&lines, view);
	vec_for_each(row, &rows) {
		top_lines_thread(&lines, view, *row);
		if (with_places) {
			top_lines_places(&lines, view, *row);
			end_line(&lines);
		}
		print_lines(&lines);
	}
	end_line(&lines);
	print_lines(&lines);
	vec_deinit(&rows);
}

/* The report that fits one screen: the first finding, and then as many sections as there is room
 * for, the most telling first. */
#include "base/text_stream.h"
#include "output/text/report.h"
#include "output/text/report_tasks.h"
#include "output/words/wording.h"

enum {
	/* The last paragraph, the blank line before it, and the shell's prompt. */
	RESERVED_LINES = 4
};

static void finding_print_title(const struct terminal *terminal, const struct finding *finding,
				const char *lead)
{
	terminal_paragraph(terminal, finding->alarming ? STYLE_WARNING : STYLE_BOLD, lead, "%s",
			   finding->title);
}

void finding_print(const struct terminal *terminal, const struct finding *finding, const char *lead)
{
	finding_print_title(terminal, finding, lead);
	vec_for_each(line, &finding->evidence) {
		bool stack = !strncmp(*line, "Stack: ", strlen("Stack: "));

		terminal_paragraph(terminal, stack ? STYLE_DIM : STYLE_PLAIN,
				   stack ? "     " : "   ", "%s", *line);
	}
}

static void print_other_findings(const struct page *page)
{
	for (size_t i = 1; i < page->findings->list.count; i++) {
		AUTO_FREE char *number = xasprintf("%zu. ", i + 1);

		finding_print_title(&page->terminal, &page->findings->list.items[i], number);
	}
}

static void print_head(const struct page *page)
{
	report_print_title(page);
	if (!page->findings->list.count)
		return;
	terminal_end_line(&page->terminal);
	finding_print(&page->terminal, page->findings->list.items, "1. ");
	print_other_findings(page);
}

/* Warnings have gone to stderr. */
static void print_notes(const struct page *page)
{
	vec_for_each(note, &page->recording->notes)
		if (!note->warning)
			terminal_paragraph(&page->terminal, STYLE_PLAIN, "Note: ", "%s",
					   page_text(page, note->text));
}

static void print_thread_time(const struct page *page)
{
	const struct summary *summary = page->summary;
	const uint64_t *ns = summary->totals.ns;

	terminal_end_line(&page->terminal);
	terminal_paragraph(&page->terminal, STYLE_PLAIN, "",
			   "Thread time: %s on a CPU, %s runnable, %s blocked; %s idle",
			   format_duration(ns[STATE_ON_CPU]).text,
			   format_duration(ns[STATE_RUNNABLE]).text,
			   format_duration(ns[STATE_BLOCKED]).text,
			   format_share(summary->all_idle_ns, totals_sum(&summary->totals)).text);
}

/* Prints it if it takes at most that many lines, and returns how many it took. */
static size_t print_if_it_fits(struct page page, void (*print)(const struct page *page),
			       size_t room)
{
	FILE *out = page.terminal.out;
	AUTO_FREE char *text = NULL;
	size_t lines = 0;

	page.terminal.out = text_stream_open(&text);
	print(&page);
	fclose(page.terminal.out);
	for (const char *end = text; (end = strchr(end, '\n')); end++)
		lines++;
	if (lines > room)
		return 0;
	fputs(text, out);
	return lines;
}

void report_print_screen(struct page page)
{
	static void (*const sections[])(const struct page *page) = {
		report_print_counters, report_print_requests, report_print_spans,
		print_thread_time,     report_print_tasks,    report_print_waits,
		report_print_cpu,      report_print_threads,
	};
	size_t used = RESERVED_LINES;

	page.terminal = terminal_as_screen(page.terminal);
	used += print_if_it_fits(page, print_head, SIZE_MAX);
	used += print_if_it_fits(page, print_notes, SIZE_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(sections) && page.summary->threads.count; i++)
		used += print_if_it_fits(page, sections[i],
					 page.terminal.height - MIN(used, page.terminal.height));
	terminal_end_line(&page.terminal);
	terminal_paragraph(
		&page.terminal, STYLE_COMMAND, "",
		"`offcpu why` explains the first finding; `offcpu report --all` has the rest.");
}

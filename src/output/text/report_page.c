#include "output/text/report_page.h"

#include "output/words/wording.h"

enum {
	TABLE_FRAMES = 5
};

void page_stack_cell(const struct page *page, struct table *table, const char *lead, stack_id stack)
{
	AUTO_FREE char *frames =
		word_stack(page->summary->graph, stack,
			   page->options->whole_stacks ? WHOLE_STACK : TABLE_FRAMES);

	table_cell(table, "%s%s%s", lead, lead[0] && frames[0] ? ": " : "", frames);
}

void page_sampled_cell(struct table *table, uint64_t ns, uint64_t error_ns)
{
	if (error_ns > ns / 10)
		table_cell(table, "%s +-%.0f%%", format_duration(ns).text,
			   100 * ratio_of(error_ns, ns));
	else
		table_duration(table, ns);
}

void page_threads_cell(const struct page *page, struct table *table,
		       const struct thread_counter *threads)
{
	if (threads->count == 1)
		table_cell(table, "%s", page_text(page, threads->comm));
	else if (threads->comm)
		table_cell(table, "%u x %s", threads->count, page_text(page, threads->comm));
	else
		table_cell(table, "%u threads", threads->count);
}

void page_rest(const struct page *page, size_t count, uint64_t ns)
{
	if (count)
		terminal_paragraph(&page->terminal, STYLE_DIM, "  ", "and %s more: %s",
				   format_count(count).text, format_duration(ns).text);
}

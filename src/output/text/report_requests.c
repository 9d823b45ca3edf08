/* The report's sections on requests, and on the stalls and pauses that hold them up. */
#include "output/text/report_page.h"

enum {
	ENDPOINT_ROWS = 3,
	PAUSE_ROWS = 5,
};

static void print_stalls(const struct page *page)
{
	const struct stalls *stalls = &page->summary->stalls;
	struct table table = table_start(&page->terminal, ">COUNT|>TOTAL|>MAX|>TID|<STACK");

	if (stalls->list.count)
		terminal_heading(&page->terminal, "Event-loop stalls", NULL);
	vec_for_each(loop, &stalls->list) {
		table_count(&table, loop->stalls.count);
		table_duration(&table, loop->total_ns);
		table_duration(&table, loop->max_ns);
		table_cell(&table, "%u", page->recording->threads.items[loop->thread].tid);
		page_stack_cell(page, &table, "",
				loop->stacks.count ? loop->stacks.items->stack : 0);
	}
	table_finish(&table);
}

void report_print_requests(const struct page *page)
{
	const struct requests *requests = &page->summary->requests;
	struct table table =
		table_start(&page->terminal, "<REQUESTS|>COUNT|>P50|>P99|>MAX|>QUEUED|<ENDPOINT");

	if (requests->list.count)
		terminal_end_line(&page->terminal);
	for (size_t i = 0; i < page_rows(page, requests->list.count, ENDPOINT_ROWS); i++) {
		const struct request_stats *stats = &requests->list.items[i];
		const struct request_counts *counts = &stats->totals->counts;

		table_cell(&table, "%s", request_role_name(stats->role));
		table_count(&table, stats->count);
		table_duration(&table, stats->p50_ns);
		table_duration(&table, stats->p99_ns);
		table_duration(&table, stats->max_ns);
		if (stats->count)
			table_percent(&table, counts->queue_ns, counts->total_ns);
		else
			table_blank(&table);
		table_cell(&table, "%s%s",
			   catalog_object_text(page->recording->catalog, stats->endpoint),
			   stats->has_turns ? "" : " (no turns, so not timed)");
	}
	table_finish(&table);
	if (page->options->all)
		print_stalls(page);
}

void report_print_pauses(const struct page *page)
{
	pause_group_vec groups = pause_groups_of(page->summary->graph);
	size_t shown = page_rows(page, groups.count, PAUSE_ROWS);
	uint64_t rest_ns = 0;

	if (!groups.count)
		return;

	struct table table =
		table_start(&page->terminal, ">TIME|>PAUSES|>MAX|<OPERATION|<CAUSE|<ASKED FOR BY");

	terminal_heading(&page->terminal, "Stop-the-world pauses", NULL);
	vec_for_each(group, &groups) {
		const struct pause *pause = &group->longest;

		if (group >= groups.items + shown) {
			rest_ns += group->total_ns;
			continue;
		}
		table_duration(&table, group->total_ns);
		table_count(&table, group->count);
		table_duration(&table, pause->duration_ns);
		table_cell(&table, "%s", page_text(page, pause->operation));
		table_cell(&table, "%s", page_text(page, pause->cause));
		if (pause->requester == NO_THREAD)
			table_blank(&table);
		else
			page_stack_cell(
				page, &table,
				page_text(page,
					  page->recording->threads.items[pause->requester].comm),
				pause->stack);
	}
	table_finish(&table);
	page_rest(page, groups.count - shown, rest_ns);
	vec_deinit(&groups);
}

#include "analysis/summary/pauses.h"
#include "output/text/report_page.h"

enum {
	PAUSE_ROWS = 5
};

void report_print_pauses(const struct page *page)
{
	pause_group_vec groups = pause_groups_of(page->recording);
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

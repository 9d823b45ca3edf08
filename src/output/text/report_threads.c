#include "analysis/scan/keyed.h"
#include "output/text/report_page.h"
#include "output/words/wording.h"

enum {
	THREAD_ROWS = 10
};

/* One thread, or where they do not all fit, those whose names differ at most in digits. */
struct row {
	thread_index first;
	size_t count;
	bool several_processes, several_names;
	struct totals totals;
	uint64_t idle_ns, switches;
};

typedef VEC(struct row) row_vec;

static void row_add(struct row *row, const struct row *more)
{
	row->count += more->count;
	totals_add(&row->totals, &more->totals);
	row->idle_ns += more->idle_ns;
	row->switches += more->switches;
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(totals_sum(&b->totals) - b->idle_ns, totals_sum(&a->totals) - a->idle_ns)
		       ?: COMPARE(a->first, b->first);
}

static row_vec rows_of(const struct page *page)
{
	const struct summary *summary = page->summary;
	const struct thread *threads = page->recording->threads.items;
	bool fold = page_rows(page, summary->threads.count, THREAD_ROWS) < summary->threads.count;
	CLEANUP(key_index_deinit) struct key_index index = { 0 };
	row_vec rows = { 0 };

	vec_for_each(i, &summary->threads) {
		const struct thread *thread = &threads[*i];
		string_id host = recording_host_of(page->recording, *i);
		struct row *row =
			keyed_item(&rows, &index, key_of_family(page_text(page, thread->comm)),
				   key_of_two(host, fold ? thread->kernel_thread : *i));

		row->first = row->count ? row->first : *i;
		row->several_names |= threads[row->first].comm != thread->comm;
		row->several_processes |= threads[row->first].pid != thread->pid;
		row_add(row, &(struct row){ .count = 1,
					    .totals = thread->totals,
					    .idle_ns = summary->idle_ns[*i],
					    .switches = thread->switches });
	}
	vec_sort(&rows, compare_rows);
	return rows;
}

static void add_identity(const struct page *page, struct table *table, const struct row *row)
{
	const struct thread *thread = &page->recording->threads.items[row->first];
	string_id host = recording_host_of(page->recording, row->first);
	AUTO_FREE char *family = family_name(page->recording, thread->comm, row->several_names);
	AUTO_FREE char *name = row->count > 1 ? xasprintf("%zu x ", row->count) : NULL;

	text_append(&name, "%s%s%s%s", family, thread->kernel_thread ? " [kernel]" : "",
		    host ? "@" : "", page_text(page, host));
	table_cell(table, "%s", name);
	if (row->several_processes)
		table_blank(table);
	else
		table_cell(table, "%u", thread->pid);
	if (row->count > 1)
		table_blank(table);
	else
		table_cell(table, "%u", thread->tid);
	if (row->several_processes || !thread_has_inner_ids(thread))
		table_blank(table);
	else if (row->count > 1)
		table_cell(table, "%u", thread->inner_pid);
	else
		table_cell(table, "%u/%u", thread->inner_pid, thread->inner_tid);
}

static void add_times(struct table *table, const struct row *row)
{
	table_duration(table, totals_sum(&row->totals));
	for (enum state state = 0; state < STATE_COUNT; state++)
		table_duration(table, row->totals.ns[state]);
	table_cell(table, "%s",
		   row->idle_ns ? format_share(row->idle_ns, totals_sum(&row->totals)).text : "");
	table_count(table, row->switches);
	table_bar(table, &row->totals, totals_sum(&row->totals));
}

static void add_sum(struct table *table, const char *title, const struct row *row)
{
	table_cell(table, "%s", title);
	table_style(table, STYLE_DIM);
	for (int id = 0; id < 3; id++)
		table_blank(table);
	add_times(table, row);
}

void report_print_threads(const struct page *page)
{
	const struct terminal *terminal = &page->terminal;
	row_vec rows = rows_of(page);
	size_t shown = page_rows(page, rows.count, THREAD_ROWS);
	struct row rest = { 0 }, all = { 0 };
	AUTO_FREE char *remark = xasprintf(
		"sums are thread time; %s on-cpu, %s runnable, %s blocked",
		bar_character(terminal, STATE_ON_CPU), bar_character(terminal, STATE_RUNNABLE),
		bar_character(terminal, STATE_BLOCKED));
	struct table table =
		table_start(terminal, "<THREAD|>PID|>TID|>INNER|>WALL|>ON-CPU|>RUNNABLE|"
				      ">BLOCKED|>IDLE|>SWITCHES|<");

	terminal_heading(terminal, "Threads", remark);
	for (size_t i = 0; i < rows.count; i++) {
		row_add(&all, &rows.items[i]);
		if (i >= shown) {
			row_add(&rest, &rows.items[i]);
			continue;
		}
		add_identity(page, &table, &rows.items[i]);
		add_times(&table, &rows.items[i]);
	}

	AUTO_FREE char *others = xasprintf("%zu more", rest.count);

	if (rest.count)
		add_sum(&table, others, &rest);
	if (rows.count > 1)
		add_sum(&table, "thread time", &all);
	table_finish(&table);
	vec_deinit(&rows);
}

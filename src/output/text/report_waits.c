#include "analysis/findings/wording.h"
#include "output/text/report_page.h"

enum {
	WAIT_ROWS = 8,
	SHORT_TABLE_ROWS = 5,
	RELEASE_ROWS = 2,
	/* A row under this share of the time that is not idle is left to the line of the rest. */
	NEGLIGIBLE_DIVISOR = 200,
	BUCKETS_PER_ROW = 2,
};

static bool is_shown(const struct page *page, size_t row, size_t usual, uint64_t ns)
{
	return page->options->all ||
	       (row < usual && ns >= summary_active_ns(page->summary) / NEGLIGIBLE_DIVISOR);
}

static void count_cell(struct table *table, const struct wait_group *group)
{
	if (group_count(group))
		table_cell(table, "%s%s", group->sampled_ns ? "~" : "",
			   format_count(group_count(group)).text);
	else
		table_cell(table, "-");
}

static void add_wait_row(const struct page *page, struct table *table,
			 const struct wait_group *group)
{
	AUTO_FREE char *object =
		xasprintf("%s%s", catalog_object_text(page->recording->catalog, group->object),
			  group->several_objects && group->object ? " and others" : "");

	if (group->idle) {
		table_cell(table, "idle");
		table_style(table, STYLE_DIM);
	} else {
		table_duration(table, group_delay_ns(group));
	}
	table_duration(table, group_total_ns(group));
	if (group->blocked_ns && group->runnable_ns >= group_total_ns(group) / 10)
		table_cell(table, "%s",
			   format_share(group->runnable_ns, group_total_ns(group)).text);
	else
		table_blank(table);
	count_cell(table, group);
	table_duration(table, group->max_ns);
	table_cell(table, "%s", reason_name(group->reason));
	table_style(table, state_style(group->blocked_ns ? STATE_BLOCKED : STATE_RUNNABLE));
	page_threads_cell(page, table, &group->threads);
	page_stack_cell(page, table, object, group->stack);
}

static void print_idle_line(const struct page *page, const struct wait_group *longest,
			    size_t places, uint64_t ns)
{
	const char *function = word_function(page->summary->graph, longest->stack);

	terminal_paragraph(
		&page->terminal, STYLE_DIM, "  ",
		"idle: %s of thread time at %zu place%s, most of all in %s (%s thread%s)",
		format_duration(ns).text, places, plural(places), function,
		format_count(longest->threads.count).text, plural(longest->threads.count));
}

void report_print_waits(const struct page *page)
{
	const struct summary *summary = page->summary;
	const wait_groups *groups = &summary->waits.places;
	/* Where nothing else happens, the idle waits are all that there is to look at. */
	bool quiet = summary_active_ns(summary) < page->recording->recorded_ns / 50;
	const struct wait_group *longest_idle = NULL;
	size_t shown[2] = { 0 }, folded[2] = { 0 };
	uint64_t folded_ns[2] = { 0 };

	if (!groups->count)
		return;

	struct table table =
		table_start(&page->terminal,
			    ">DELAY|>TOTAL|>RUNNABLE|>COUNT|>MAX|<REASON|<THREAD|<OBJECT: STACK");

	terminal_heading(&page->terminal, "Waits",
			 "by delay: their own time, plus that of threads held up behind them");
	vec_for_each(group, groups) {
		bool idle = group->idle;

		if (idle ? page->options->all || (quiet && shown[idle] < WAIT_ROWS)
			 : is_shown(page, shown[idle], quiet ? RELEASE_ROWS : WAIT_ROWS,
				    group_delay_ns(group))) {
			add_wait_row(page, &table, group);
			shown[idle]++;
			continue;
		}
		folded[idle]++;
		folded_ns[idle] += group_total_ns(group);
		if (idle && (!longest_idle || group_total_ns(group) > group_total_ns(longest_idle)))
			longest_idle = group;
	}
	table_finish(&table);
	page_rest(page, folded[false], folded_ns[false]);
	if (longest_idle)
		print_idle_line(page, longest_idle, folded[true], folded_ns[true]);
}

static void add_release_rows(const struct page *page, struct table *table, const struct lock *lock)
{
	for (size_t i = 0; i < page_rows(page, lock->releases.count, RELEASE_ROWS); i++) {
		const struct lock_release *release = &lock->releases.items[i];
		AUTO_FREE char *lead = xasprintf(
			"%s released by %s", format_share(release->waited_ns, lock->total_ns).text,
			page_text(page, release->comm));

		for (size_t column = 1; column < table->right_aligned.count; column++)
			table_blank(table);
		page_stack_cell(page, table, lead, release->stack);
		table_style(table, STYLE_DIM);
	}
}

void report_print_locks(const struct page *page)
{
	const struct locks *locks = &page->summary->locks;
	size_t shown = 0;
	uint64_t rest_ns = 0;

	if (!locks->list.count || !is_shown(page, 0, 1, locks->list.items[0].total_ns))
		return;

	struct table table =
		table_start(&page->terminal, ">TOTAL|>WAITERS|>COUNT|>P50|>P99|>MAX|<LOCK: STACK");

	terminal_heading(&page->terminal, "Locks", NULL);
	vec_for_each(lock, &locks->list) {
		if (!is_shown(page, shown, SHORT_TABLE_ROWS, lock->total_ns)) {
			rest_ns += lock->total_ns;
			continue;
		}
		shown++;
		table_duration(&table, lock->total_ns);
		table_count(&table, lock->waiters.count);
		table_count(&table, lock->count);
		table_duration(&table, lock->p50_ns);
		table_duration(&table, lock->p99_ns);
		table_duration(&table, lock->max_ns);
		page_stack_cell(page, &table,
				catalog_object_text(page->recording->catalog, lock->object),
				lock->stack);
		add_release_rows(page, &table, lock);
	}
	table_finish(&table);
	page_rest(page, locks->list.count - shown, rest_ns);
}

void report_print_reasons(const struct page *page)
{
	const wait_groups *groups = &page->summary->waits.reasons;

	if (!groups->count)
		return;

	struct table table =
		table_start(&page->terminal, ">NOT IDLE|>IDLE|>COUNT|>MAX|<REASON|<STATE|<");

	terminal_heading(&page->terminal, "By reason", NULL);
	vec_for_each(group, groups) {
		enum state state = group->blocked_ns ? STATE_BLOCKED : STATE_RUNNABLE;
		struct totals bar = { 0 };

		bar.ns[state] = group_delay_ns(group);
		table_duration(&table, group_delay_ns(group));
		table_duration(&table, group->idle_ns);
		count_cell(&table, group);
		table_duration(&table, group->max_ns);
		table_cell(&table, "%s", reason_name(group->reason));
		table_cell(&table, "%s",
			   group->sleep_kind ? sleep_kind_name(group->sleep_kind)
					     : state_name(state));
		table_bar(&table, &bar, group_delay_ns(&groups->items[0]));
	}
	table_finish(&table);
}

void report_print_objects(const struct page *page)
{
	const wait_groups *groups = &page->summary->waits.objects;
	struct table table =
		table_start(&page->terminal, ">TOTAL|>COUNT|>MAX|<REASON|<THREAD|<OBJECT");
	size_t shown = 0, rest = 0;
	uint64_t rest_ns = 0;

	vec_for_each(group, groups) {
		if (group->idle && !page->options->all)
			continue;
		if (!is_shown(page, shown, SHORT_TABLE_ROWS, group_delay_ns(group))) {
			rest++;
			rest_ns += group_total_ns(group);
			continue;
		}
		shown++;
		table_duration(&table, group_total_ns(group));
		count_cell(&table, group);
		table_duration(&table, group->max_ns);
		table_cell(&table, "%s%s", reason_name(group->reason),
			   group->idle ? " (idle)" : "");
		page_threads_cell(page, &table, &group->threads);
		table_cell(&table, "%s",
			   catalog_object_text(page->recording->catalog, group->object));
	}
	if (shown)
		terminal_heading(&page->terminal, "By object", NULL);
	table_finish(&table);
	page_rest(page, shown ? rest : 0, rest_ns);
}

static void holder_cell(const struct page *page, struct table *table,
			const struct cpu_holder *holder)
{
	static const char *const others[] = {
		[HOLDER_IDLE_CPU] = "nobody: an idle CPU was waking up",
		[HOLDER_THROTTLE] = "nobody: the cgroup had used up its CPU quota",
		[HOLDER_UNKNOWN] = "not known: the waits were under the threshold, or did not end",
	};

	if (holder->kind == HOLDER_TASK)
		table_cell(table, "%s (pid %u%s)", page_text(page, holder->task.comm),
			   holder->task.pid, holder->task.thread ? "" : ", not recorded");
	else
		table_cell(table, "%s", others[holder->kind]);
}

void report_print_run_queue(const struct page *page)
{
	const struct wait_tables *tables = &page->summary->waits;
	size_t shown = 0;
	uint64_t all_ns = 0, rest_ns = 0;

	vec_for_each(holder, &tables->cpu_holders)
		all_ns += holder->ns;
	if (!all_ns || !is_shown(page, 0, 1, tables->cpu_holders.items[0].ns))
		return;

	struct table table = table_start(&page->terminal, ">TOTAL|>SHARE|<WHO HAD THE CPU");

	terminal_heading(&page->terminal, "Run queue", "by who ran last before the waiting thread");
	vec_for_each(holder, &tables->cpu_holders) {
		if (!is_shown(page, shown, SHORT_TABLE_ROWS, holder->ns)) {
			rest_ns += holder->ns;
			continue;
		}
		shown++;
		table_duration(&table, holder->ns);
		table_percent(&table, holder->ns, all_ns);
		holder_cell(page, &table, holder);
	}
	table_finish(&table);
	page_rest(page, tables->cpu_holders.count - shown, rest_ns);
}

void report_print_histogram(const struct page *page)
{
	size_t step = page->options->all ? 1 : BUCKETS_PER_ROW;
	uint64_t counts[HISTOGRAM_BUCKETS] = { 0 }, most = 0;

	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		counts[i / step] += page->summary->histogram[i];
		most = MAX(most, counts[i / step]);
	}
	if (!most)
		return;

	struct table table = table_start(&page->terminal, ">FROM|>UNDER|>COUNT|<");

	terminal_heading(&page->terminal, "Wait histogram", "all that ended, idle or not");
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i += step) {
		if (!counts[i / step])
			continue;
		table_duration(&table, histogram_floor_ns(i));
		table_duration(&table,
			       i + step < HISTOGRAM_BUCKETS ? histogram_floor_ns(i + step) : 0);
		table_count(&table, counts[i / step]);
		table_bar(&table, &(struct totals){ .ns[STATE_BLOCKED] = counts[i / step] }, most);
	}
	table_finish(&table);
}

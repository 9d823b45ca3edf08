#include "output/text/report_page.h"
#include "output/words/wording.h"

enum {
	WAIT_ROWS = 4,
	/* A row under this share of the time that is not idle is left to the line of the rest. */
	NEGLIGIBLE_DIVISOR = 200,
};

static void count_cell(struct table *table, const struct wait_group *group)
{
	if (group_count(group))
		table_cell(table, "%s%s",
			   group->has_uncounted ? ">="
			   : group->sampled_ns  ? "~"
						: "",
			   format_count(group_count(group)).text);
	else
		table_cell(table, "-");
}

static void max_cell(struct table *table, const struct wait_group *group)
{
	if (group->has_uncounted && !group->longest)
		table_cell(table, "-");
	else
		table_duration(table, group->max_ns);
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
	page_sampled_cell(table, group_total_ns(group),
			  sample_error_ns(&group->samples, page->summary->waits.sampled_ns));
	if (page->options->all && group->blocked_ns &&
	    group->runnable_ns >= group_total_ns(group) / 10)
		table_cell(table, "%s",
			   format_share(group->runnable_ns, group_total_ns(group)).text);
	else
		table_blank(table);
	count_cell(table, group);
	max_cell(table, group);
	table_cell(table, "%s", reason_name(group->reason));
	table_style(table, state_style(group->blocked_ns ? STATE_BLOCKED : STATE_RUNNABLE));
	if (!page->options->all) {
		table_cell(table, "%s", own_function(page->summary->graph, group->stack));
		return;
	}
	table_cell(table, "%s",
		   idle_rule_name(page->summary->selection.idle, page->summary->graph,
				  group->longest, group->stack, group->blocked_ns, group->idle));
	page_threads_cell(page, table, &group->threads);
	page_stack_cell(page, table, object, group->stack);
}

void report_print_waits(const struct page *page)
{
	const struct summary *summary = page->summary;
	uint64_t active_ns = summary_active_ns(summary), rest_ns = 0;
	/* Where nothing else happens, the idle waits are all that there is to look at. */
	bool quiet = active_ns < page->recording->recorded_ns / 50;
	size_t shown = 0, rest = 0;
	struct table table = table_start(
		&page->terminal,
		page->options->all
			? ">DELAY|>TOTAL|>RUNNABLE|>COUNT|>MAX|<REASON|<RULE|<THREAD|<OBJECT: STACK"
			: ">DELAY|>TOTAL|>RUNNABLE|>COUNT|>MAX|<REASON|<FUNCTION");

	vec_for_each(group, &summary->waits.places) {
		bool telling = quiet ? group->idle
				     : !group->idle && group_delay_ns(group) >=
							       active_ns / NEGLIGIBLE_DIVISOR;

		if (page->options->all || (telling && shown < WAIT_ROWS)) {
			add_wait_row(page, &table, group);
			shown++;
		} else if (group->idle == quiet) {
			rest++;
			rest_ns += group_total_ns(group);
		}
	}
	if (shown)
		terminal_heading(
			&page->terminal, "Waits",
			"by delay: their own time, plus that of threads held up behind them");
	table_finish(&table);
	page_rest(page, shown ? rest : 0, rest_ns);
}

static void add_release_rows(const struct page *page, struct table *table, const struct lock *lock)
{
	for (size_t i = 0; i < lock->releases.count; i++) {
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

	if (!locks->list.count)
		return;

	struct table table =
		table_start(&page->terminal, ">TOTAL|>WAITERS|>COUNT|>P50|>P99|>MAX|<LOCK: STACK");

	terminal_heading(&page->terminal, "Locks", NULL);
	vec_for_each(lock, &locks->list) {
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
		page_sampled_cell(
			&table, group_delay_ns(group),
			sample_error_ns(&group->active_samples, page->summary->waits.sampled_ns));
		table_duration(&table, group->idle_ns);
		count_cell(&table, group);
		max_cell(&table, group);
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

	vec_for_each(group, groups) {
		page_sampled_cell(
			&table, group_total_ns(group),
			sample_error_ns(&group->samples, page->summary->waits.sampled_ns));
		count_cell(&table, group);
		max_cell(&table, group);
		table_cell(&table, "%s%s", reason_name(group->reason),
			   group->idle ? " (idle)" : "");
		page_threads_cell(page, &table, &group->threads);
		table_cell(&table, "%s",
			   catalog_object_text(page->recording->catalog, group->object));
	}
	if (groups->count)
		terminal_heading(&page->terminal, "By object", NULL);
	table_finish(&table);
}

static void holder_cell(const struct page *page, struct table *table,
			const struct cpu_holder *holder)
{
	static const char *const others[] = {
		[HOLDER_IDLE_CPU] = "nobody: an idle CPU was waking up",
		[HOLDER_THROTTLE] = "nobody: the cgroup had used up its CPU quota",
		[HOLDER_UNKNOWN] = "not known: the waits were only sampled, or did not end",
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
	uint64_t all_ns = 0;

	vec_for_each(holder, &tables->cpu_holders)
		all_ns += holder->ns;
	if (!all_ns)
		return;

	struct table table = table_start(&page->terminal, ">TOTAL|>SHARE|<WHO HAD THE CPU");

	terminal_heading(&page->terminal, "Run queue", "by who ran last before the waiting thread");
	vec_for_each(holder, &tables->cpu_holders) {
		table_duration(&table, holder->ns);
		table_percent(&table, holder->ns, all_ns);
		holder_cell(page, &table, holder);
	}
	table_finish(&table);
}

void report_print_histogram(const struct page *page)
{
	const uint64_t *counts = page->summary->histogram;
	uint64_t most = 0;

	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		most = MAX(most, counts[i]);
	if (!most)
		return;

	struct table table = table_start(&page->terminal, ">FROM|>UNDER|>COUNT|<");

	terminal_heading(&page->terminal, "Wait histogram", "all that ended, idle or not");
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		if (!counts[i])
			continue;
		table_duration(&table, histogram_floor_ns(i));
		table_duration(&table, i + 1 < HISTOGRAM_BUCKETS ? histogram_floor_ns(i + 1) : 0);
		table_count(&table, counts[i]);
		table_bar(&table, &(struct totals){ .ns[STATE_BLOCKED] = counts[i] }, most);
	}
	table_finish(&table);
}

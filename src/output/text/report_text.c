#include "output/text/report.h"
#include "output/text/report_page.h"
#include "output/text/report_tasks.h"
#include "output/words/wording.h"

enum {
	TARGET_LENGTH_MAX = 50,
	CPU_ROWS = 3,
	SPAN_STACK_ROWS = 4,
	FUNCTION_ROWS = 8,
};

/* A launched command may be given by its path. */
static const char *without_folder(const char *target)
{
	const char *slash = memrchr(target, '/', strcspn(target, " "));

	return slash ? slash + 1 : target;
}

void report_print_title(const struct page *page)
{
	const struct recording *recording = page->recording;
	const struct record_info *info = &recording->sources.items[0].info;
	const char *target = without_folder(page_text(page, info->target));
	size_t threads = page->summary->threads.count;
	AUTO_FREE char *what = NULL;

	if (recording->sources.count > 1)
		text_append(&what, "%zu recordings, ", recording->sources.count);
	else if (target[0] && strlen(target) <= TARGET_LENGTH_MAX)
		text_append(&what, "%s, ", target);
	terminal_paragraph(&page->terminal, STYLE_BOLD, "", "%s%s thread%s for %s from %s%s%s",
			   what ?: "", format_count(threads).text, plural(threads),
			   format_duration(recording->end_ns - recording->start_ns).text,
			   recording_clock_time(recording, recording->start_ns).text,
			   info->host && !recording->many_hosts ? " on " : "",
			   recording->many_hosts ? "" : page_text(page, info->host));
}

static void print_findings(const struct page *page)
{
	vec_for_each(finding, &page->findings->list) {
		AUTO_FREE char *number =
			xasprintf("%td. ", finding - page->findings->list.items + 1);

		terminal_end_line(&page->terminal);
		finding_print(&page->terminal, finding, number);
		if (finding->command) {
			terminal_print(&page->terminal, STYLE_COMMAND, "   $ %s", finding->command);
			terminal_end_line(&page->terminal);
		}
	}
}

static void print_span_stacks(const struct page *page, const struct span_stats *stats)
{
	struct table table =
		table_start(&page->terminal, ">SLOWEST|>TYPICAL|>EXCESS|<STATE|<STACK");
	size_t shown = 0;
	uint64_t least_ns = totals_sum(&stats->class_mean[CALLS_SLOWEST]) / 50;
	AUTO_FREE char *title =
		xasprintf("Slowest against typical %s", page_text(page, stats->name));
	AUTO_FREE char *remark = xasprintf("mean per call, of %s and of %s",
					   format_count(stats->class_count[CALLS_SLOWEST]).text,
					   format_count(stats->class_count[CALLS_TYPICAL]).text);

	vec_for_each(stack, &stats->stacks) {
		int64_t excess_ns = span_stack_excess_ns(stack);

		if (!page->options->all &&
		    (shown == SPAN_STACK_ROWS ||
		     MAX(stack->mean_ns[CALLS_SLOWEST], stack->mean_ns[CALLS_TYPICAL]) < least_ns))
			continue;
		shown++;
		table_duration(&table, stack->mean_ns[CALLS_SLOWEST]);
		table_duration(&table, stack->mean_ns[CALLS_TYPICAL]);
		table_cell(
			&table, "%c%s", excess_ns < 0 ? '-' : '+',
			format_duration(excess_ns < 0 ? -(uint64_t)excess_ns : (uint64_t)excess_ns)
				.text);
		table_cell(&table, "%s",
			   stack->reason ? reason_name(stack->reason) : state_name(stack->state));
		table_style(&table, state_style(stack->state));
		page_stack_cell(page, &table, "", stack->stack);
	}
	if (shown)
		terminal_heading(&page->terminal, title, remark);
	table_finish(&table);
}

void report_print_spans(const struct page *page)
{
	const struct spans *spans = &page->summary->spans;

	if (!spans->list.count)
		return;

	struct table table = table_start(
		&page->terminal, ">CALLS|>P50|>P90|>P99|>MAX|>ON-CPU|>RUNNABLE|>BLOCKED|<FUNCTION");

	terminal_heading(&page->terminal, "Spans", NULL);
	vec_for_each(stats, &spans->list) {
		table_count(&table, stats->calls.count);
		table_duration(&table, stats->p50_ns);
		table_duration(&table, stats->p90_ns);
		table_duration(&table, stats->p99_ns);
		table_duration(&table, stats->max_ns);
		for (enum state state = 0; state < STATE_COUNT; state++)
			table_percent(&table, stats->spent.ns[state], totals_sum(&stats->spent));
		if (stats->unfinished)
			table_cell(&table, "%s (%zu unfinished)", page_text(page, stats->name),
				   stats->unfinished);
		else
			table_cell(&table, "%s", page_text(page, stats->name));
	}
	table_finish(&table);
	vec_for_each(stats, &spans->list)
		print_span_stacks(page, stats);
}

void report_print_cpu(const struct page *page)
{
	const struct cpu_tables *cpu = &page->summary->cpu;
	size_t shown = page_rows(page, cpu->stacks.count, CPU_ROWS);
	uint64_t rest_ns = cpu->all.ns;

	if (!shown || (!page->options->all && cpu->all.ns < summary_active_ns(page->summary) / 200))
		return;

	struct table table =
		table_start(&page->terminal, ">TOTAL|>SHARE|>IN KERNEL|<THREAD|<STACK");

	terminal_heading(&page->terminal, "On-CPU stacks", NULL);
	for (size_t i = 0; i < shown; i++) {
		const struct cpu_group *group = &cpu->stacks.items[i];

		rest_ns -= group->ns;
		page_sampled_cell(&table, group->ns, sample_error_ns(&group->samples, cpu->all.ns));
		table_percent(&table, group->ns, cpu->all.ns);
		table_cell(&table, "%s",
			   group->kernel_ns ? format_share(group->kernel_ns, group->ns).text : "");
		page_threads_cell(page, &table, &group->threads);
		page_stack_cell(page, &table, "", group->stack);
	}
	table_finish(&table);
	page_rest(page, cpu->stacks.count - shown, rest_ns);
}

static void add_counter_row(const struct page *page, struct table *table,
			    const struct cpu_group *group, const char *name)
{
	double ipc;

	table_duration(table, group->ns);
	for (size_t i = 0; i < page->recording->counter_count; i++)
		table_count(table, group->counters[i]);
	if (cpu_group_ipc(group, page->recording, &ipc))
		table_cell(table, "%.2f", ipc);
	else
		table_blank(table);
	table_cell(table, "%s", name);
}

/* Beside the functions that run longest, those that have much of any counter. */
static bool stands_out(const struct page *page, const struct cpu_group *group)
{
	for (size_t i = 0; i < page->recording->counter_count; i++)
		if (group->counters[i] > page->summary->cpu.all.counters[i] / 10)
			return true;
	return false;
}

void report_print_counters(const struct page *page)
{
	const struct recording *recording = page->recording;
	const struct cpu_tables *cpu = &page->summary->cpu;
	AUTO_FREE char *remark = xstrdup("by the innermost user function");

	if (!recording->counter_count)
		return;

	struct table table = table_start(&page->terminal, ">ON-CPU");

	for (size_t i = 0; i < recording->counter_count; i++)
		table_add_column(&table, page_text(page, recording->counters[i]), true);
	table_add_column(&table, "IPC", true);
	table_add_column(&table, "FUNCTION", false);
	if (recording->counters_running_ns < recording->counters_enabled_ns)
		text_append(
			&remark, "; multiplexed: counted %s of the time, and scaled up",
			format_share(recording->counters_running_ns, recording->counters_enabled_ns)
				.text);
	terminal_heading(&page->terminal, "Counters", remark);
	for (size_t i = 0; i < cpu->functions.count; i++) {
		const struct cpu_group *group = &cpu->functions.items[i];
		frame_id frame = catalog_stack(recording->catalog, group->stack).frame;

		if (i < page_rows(page, cpu->functions.count, FUNCTION_ROWS) ||
		    stands_out(page, group))
			add_counter_row(
				page, &table, group,
				page_text(page, catalog_frame(recording->catalog, frame)->name));
	}
	add_counter_row(page, &table, &cpu->all, "total");
	table_style(&table, STYLE_DIM);
	table_finish(&table);
}

static void print_stack_quality(const struct page *page)
{
	const struct stack_quality *stacks = &page->summary->stacks;
	AUTO_FREE char *text =
		xasprintf("%.1f%% of the time on whole stacks, %.1f%% of frames named",
			  100 * stacks->whole_share, 100 * stacks->named_share);

	if (stacks->managed_ns)
		text_append(&text, ", %.1f%% of managed frames", 100 * stacks->managed_named_share);
	if (stacks->unknown_managed_ns)
		text_append(&text, "; %s on stacks with an unknown managed frame",
			    format_duration(stacks->unknown_managed_ns).text);
	if (stacks->unsampled_ns)
		text_append(&text, "; %s fell between samples",
			    format_duration(stacks->unsampled_ns).text);
	terminal_paragraph(&page->terminal, stacks->whole_share < 0.9 ? STYLE_WARNING : STYLE_PLAIN,
			   "  Stacks    ", "%s", text);
}

static void print_losses(const struct page *page)
{
	AUTO_FREE char *text = NULL;

	for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
		if (page->recording->lost[loss])
			text_append(&text, "%s%s %s", text ? ", " : "", loss_name(loss),
				    format_count(page->recording->lost[loss]).text);
	if (page->summary->stacks.lost_ns)
		text_append(&text, "%sthe stacks of %s", text ? "; " : "",
			    format_duration(page->summary->stacks.lost_ns).text);
	terminal_paragraph(&page->terminal, text ? STYLE_WARNING : STYLE_PLAIN, "  Lost      ",
			   "%s", text ?: "nothing");
}

static void print_overhead(const struct page *page)
{
	const struct record_overhead *measured = &page->recording->overhead;
	const struct overhead_summary *overhead = &page->summary->overhead;
	bool distorts = overhead->slows_target || overhead->recorder_distorts;

	terminal_paragraph(&page->terminal, distorts ? STYLE_WARNING : STYLE_PLAIN, "  Overhead  ",
			   "about %.1f%% of the target's CPU time%s; hooks and interrupts %s; "
			   "recorder %s on a CPU, %s of memory, %s wake-up%s, %s read",
			   100 * overhead->share, distorts ? " (may distort the result)" : "",
			   format_duration(measured->target_ns).text,
			   format_duration(measured->recorder_cpu_ns).text,
			   format_size(measured->peak_memory_bytes).text,
			   format_count(measured->wakeups).text, plural(measured->wakeups),
			   format_size(measured->ring_bytes).text);
	vec_for_each(cost, &page->recording->program_costs)
		if (page->options->all && cost->runs)
			terminal_paragraph(&page->terminal, STYLE_DIM, "            ",
					   "%s: %s runs of %s", page_text(page, cost->name),
					   format_count(cost->runs).text,
					   format_duration(cost->ns / cost->runs).text);
}

static void append_rates(char **text, struct period_range periods, const char *of)
{
	uint64_t most_hz = periods.least_ns ? rounded(ratio_of(NS_PER_S, periods.least_ns)) : 0;

	if (!periods.least_ns)
		return;
	text_append(text, "%s%s at %s", *text ? ", " : "", of, format_count(most_hz).text);
	if (periods.most_ns != periods.least_ns)
		text_append(text, " to %.*f", periods.most_ns > NS_PER_S ? 2 : 0,
			    ratio_of(NS_PER_S, periods.most_ns));
	text_append(text, " Hz");
}

static void print_rates(const struct page *page)
{
	uint32_t budget_ppm = page->recording->sources.items[0].info.budget_ppm;
	AUTO_FREE char *text = NULL;

	append_rates(&text, page->recording->sample_periods, "running");
	append_rates(&text, page->recording->wait_periods, "waiting");
	if (text && budget_ppm)
		text_append(&text, ", for a budget of %g%%", budget_ppm / 1e4);
	if (text)
		terminal_paragraph(&page->terminal, STYLE_PLAIN, "  Sampled   ", "%s", text);
}

static void print_recording(const struct page *page)
{
	const struct terminal *terminal = &page->terminal;
	const struct recording *recording = page->recording;
	AUTO_FREE char *waits =
		recording->sample_only_ns
			? xasprintf("%s without hooks on switches",
				    format_duration(recording->sample_only_ns).text)
			: xasprintf("waits from %s",
				    format_duration(page->summary->threshold_ns).text);

	terminal_heading(terminal, "Recording", NULL);
	terminal_paragraph(terminal, STYLE_PLAIN, "  Events    ",
			   "%s samples, %s; skew between events %s",
			   page_text(page, recording->sources.items[0].info.sampling_event), waits,
			   format_duration(page->summary->skew_ns).text);
	print_rates(page);
	if (recording->highest_threshold_ns > page->summary->threshold_ns)
		terminal_paragraph(
			terminal, STYLE_WARNING, "  Detail    ",
			"lowered: the recorder could not keep up, so at times waits under "
			"%s were only sampled; the totals are exact",
			format_duration(recording->highest_threshold_ns).text);
	print_stack_quality(page);
	print_losses(page);
	if (recording->has_overhead)
		print_overhead(page);
	vec_for_each(note, &recording->notes)
		if (!note->warning)
			terminal_paragraph(terminal, STYLE_PLAIN, "  Note      ", "%s",
					   page_text(page, note->text));
}

void report_print_text(FILE *out, const struct summary *summary, const struct findings *findings,
		       const struct view_options *options)
{
	const struct page page = { .terminal = terminal_of(out),
				   .summary = summary,
				   .recording = summary->graph->recording,
				   .options = options,
				   .findings = findings };

	if (!options->all) {
		report_print_screen(page);
		return;
	}
	report_print_title(&page);
	if (summary->threads.count) {
		print_findings(&page);
		report_print_requests(&page);
		report_print_threads(&page);
		report_print_spans(&page);
		report_print_waits(&page);
		report_print_tasks(&page);
		report_print_locks(&page);
		report_print_pauses(&page);
		report_print_reasons(&page);
		report_print_objects(&page);
		report_print_run_queue(&page);
		report_print_cpu(&page);
		report_print_counters(&page);
		report_print_histogram(&page);
	}
	print_recording(&page);
}

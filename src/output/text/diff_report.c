#include "output/text/diff_report.h"

#include "output/text/table.h"
#include "output/words/wording.h"

enum {
	FRAMES_SHOWN = 5
};

static const char *const side_names[SIDE_COUNT] = { "before", "after" };

static void put_times(struct table *table, const struct diff_row *row)
{
	uint64_t before_ns = row->ns[SIDE_BEFORE], after_ns = row->ns[SIDE_AFTER];
	const char *sign = after_ns > before_ns ? "+" : after_ns < before_ns ? "-" : "";
	double ratio = (double)after_ns / (double)(before_ns ?: 1);

	table_duration(table, before_ns);
	table_duration(table, after_ns);
	table_cell(table, "%s%s", sign, format_duration(diff_distance_ns(row)).text);
	table_style(table, STYLE_BOLD);
	if (before_ns == after_ns)
		table_blank(table);
	else if (!before_ns || !after_ns)
		table_cell(table, "%s", after_ns ? "new" : "gone");
	else if (ratio >= 10)
		table_cell(table, "%.0fx", ratio);
	else
		table_cell(table, "%+.1f%%", (ratio - 1) * 100);
}

static void put_state(struct table *table, const struct profile_key *key)
{
	table_cell(table, "%s%s%s", state_name(key->state), key->reason ? ": " : "",
		   reason_name(key->reason));
	table_style(table, state_style(key->state));
}

static void put_sums(const struct terminal *terminal, const struct diff *diff)
{
	static const char columns[] = ">BEFORE|>AFTER|>CHANGE|>|<STATE";
	struct table table = table_start(terminal, columns);

	terminal_heading(terminal, "By state", NULL);
	vec_for_each(row, &diff->states) {
		put_times(&table, row);
		put_state(&table, &row->key);
	}
	table_finish(&table);

	size_t count = 0;

	table = table_start(terminal, columns);
	vec_for_each(row, &diff->reasons) {
		if (row->key.state == STATE_ON_CPU)
			continue;
		if (!count++)
			terminal_heading(terminal, "By reason", NULL);
		put_times(&table, row);
		table_cell(&table, "%s: %s", state_name(row->key.state),
			   row->key.reason ? reason_name(row->key.reason) : "unknown");
		table_style(&table, state_style(row->key.state));
	}
	table_finish(&table);
}

static void put_figure(struct table *table, const char *name, uint64_t before_ns, uint64_t after_ns)
{
	put_times(table, &(struct diff_row){ .ns = { before_ns, after_ns } });
	table_cell(table, "%s", name);
}

static void put_counts(struct table *table, uint64_t before, uint64_t after)
{
	table_cell(table, "%s -> %s", format_count(before).text, format_count(after).text);
}

static void put_requests(const struct terminal *terminal, const struct diff_report *report)
{
	const struct request_diff *diff = &report->diff->requests;
	const struct stall_totals *stalls = diff->stalls;
	bool has_stalls = stalls[SIDE_BEFORE].count || stalls[SIDE_AFTER].count;
	struct table table = table_start(terminal, ">BEFORE|>AFTER|>CHANGE|>|<|>COUNT|<OF");

	if (diff->rows.count || has_stalls)
		terminal_heading(terminal, "Requests", "not scaled");
	for (size_t i = 0; i < MIN(diff->rows.count, report->stacks_max); i++) {
		const struct request_diff_row *row = &diff->rows.items[i];
		const __typeof__(*row->sides) *before = row->sides,
					      *after = row->sides + SIDE_AFTER;

		put_figure(&table, "p50", before->p50_ns, after->p50_ns);
		put_counts(&table, before->count, after->count);
		table_cell(&table, "%s %s", request_role_name(row->role),
			   labels_text(report->labels, row->endpoint));
		put_figure(&table, "p99", before->p99_ns, after->p99_ns);
		table_blank(&table);
		table_blank(&table);
	}
	if (has_stalls) {
		put_figure(&table, "total", stalls[SIDE_BEFORE].total_ns,
			   stalls[SIDE_AFTER].total_ns);
		put_counts(&table, stalls[SIDE_BEFORE].count, stalls[SIDE_AFTER].count);
		table_cell(&table, "event-loop stalls");
	}
	table_finish(&table);
}

static void put_stacks(const struct terminal *terminal, const struct diff_report *report,
		       const struct wait_graph *graph, bool grew)
{
	struct table table =
		table_start(terminal, ">BEFORE|>AFTER|>CHANGE|>|<STATE|<THREAD|<STACK");
	size_t count = 0;

	vec_for_each(row, &report->diff->user_stacks) {
		const struct profile_key *key = &row->key;

		if (!diff_change_ns(row) || (diff_change_ns(row) > 0) != grew ||
		    count++ >= report->stacks_max)
			continue;
		if (count == 1)
			terminal_heading(terminal, grew ? "Stacks that grew" : "Stacks that shrank",
					 "innermost frame first");
		put_times(&table, row);
		put_state(&table, key);
		table_cell(&table, "%s",
			   labels_thread(report->labels, 0, key->comm, key->kernel_thread));

		AUTO_FREE char *stack = word_stack(graph, key->stack, FRAMES_SHOWN);

		table_cell(&table, "%s", stack);
	}
	table_finish(&table);
	if (count > report->stacks_max) {
		terminal_print(terminal, STYLE_DIM, "  and %s more; --top shows them",
			       format_count(count - report->stacks_max).text);
		terminal_end_line(terminal);
	}
}

void diff_write_text(FILE *out, const struct diff_report *report)
{
	const struct terminal terminal = terminal_of(out);
	const struct diff *diff = report->diff;
	/* Has no threads, and serves to shorten stacks as `report` does. */
	const struct timeline names = { .recording = diff->names };
	CLEANUP(wait_graph_deinit) struct wait_graph graph = { 0 };

	wait_graph_init(&graph, &names);
	for (int side = 0; side < SIDE_COUNT; side++) {
		terminal_print(&terminal, STYLE_BOLD, "%-7s", side_names[side]);
		terminal_print(&terminal, STYLE_PLAIN, "%s (%s)", report->paths[side],
			       format_duration(diff->duration_ns[side]).text);
		terminal_end_line(&terminal);
	}
	terminal_paragraph(
		&terminal, STYLE_DIM, "", "Times are thread time, summed over threads. %s",
		diff->absolute ? "They are as recorded; to compare rates, use --scaled."
			       : "BEFORE is scaled to the duration of AFTER; for two runs "
				 "of the same work, use --absolute.");
	put_requests(&terminal, report);
	put_sums(&terminal, diff);
	put_stacks(&terminal, report, &graph, true);
	put_stacks(&terminal, report, &graph, false);
}

static void put_json_rows(struct json *json, const char *name, const diff_rows *rows,
			  const struct diff_report *report)
{
	const struct diff *diff = report->diff;

	json_begin_array(json, name);
	vec_for_each(row, rows) {
		json_begin_object(json, NULL);
		json_string(json, "state", state_name(row->key.state));
		if (rows != &diff->states)
			json_string(json, "reason", reason_name(row->key.reason));
		json_uint(json, "before_ns", row->ns[SIDE_BEFORE]);
		json_uint(json, "after_ns", row->ns[SIDE_AFTER]);
		json_int(json, "change_ns", diff_change_ns(row));
		if (rows == &diff->stacks) {
			json_string(json, "comm", labels_text(report->labels, row->key.comm));
			json_stack(json, "stack", report->labels, row->key.stack);
		}
		json_end_object(json);
	}
	json_end_array(json);
}

static void put_json_requests(struct json *json, const struct diff_report *report)
{
	const struct request_diff *diff = &report->diff->requests;

	json_begin_array(json, "requests");
	vec_for_each(row, &diff->rows) {
		json_begin_object(json, NULL);
		json_string(json, "role", request_role_name(row->role));
		json_name(json, "endpoint", report->labels, row->endpoint);
		for (int side = 0; side < SIDE_COUNT; side++) {
			if (!row->sides[side].count) {
				json_null(json, side_names[side]);
				continue;
			}
			json_begin_object(json, side_names[side]);
			json_uint(json, "count", row->sides[side].count);
			json_uint(json, "p50_ns", row->sides[side].p50_ns);
			json_uint(json, "p99_ns", row->sides[side].p99_ns);
			json_end_object(json);
		}
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_object(json, "stalls");
	for (int side = 0; side < SIDE_COUNT; side++) {
		json_begin_object(json, side_names[side]);
		json_uint(json, "count", diff->stalls[side].count);
		json_uint(json, "total_ns", diff->stalls[side].total_ns);
		json_uint(json, "max_ns", diff->stalls[side].max_ns);
		json_end_object(json);
	}
	json_end_object(json);
}

void diff_write_json(FILE *out, const struct diff_report *report)
{
	const struct diff *diff = report->diff;
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	for (int side = 0; side < SIDE_COUNT; side++) {
		json_begin_object(&json, side_names[side]);
		json_string(&json, "path", report->paths[side]);
		json_uint(&json, "duration_ns", diff->duration_ns[side]);
		json_end_object(&json);
	}
	json_bool(&json, "scaled", !diff->absolute);
	put_json_requests(&json, report);
	put_json_rows(&json, "states", &diff->states, report);
	put_json_rows(&json, "reasons", &diff->reasons, report);
	put_json_rows(&json, "stacks", &diff->stacks, report);
	json_end_object(&json);
}

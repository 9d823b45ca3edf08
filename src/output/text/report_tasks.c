#include "output/text/report_tasks.h"

#include "base/text.h"
#include "output/words/wording.h"

enum {
	TASK_ROWS = 8
};

/* How Go parks a goroutine says no more than the reason does. */
static stack_id without_parking(const struct catalog *catalog, stack_id whole)
{
	for (stack_id at = whole; at; at = catalog_stack(catalog, at).caller) {
		const struct frame *frame =
			catalog_frame(catalog, catalog_stack(catalog, at).frame);

		if (frame->traits.runtime != RUNTIME_GO ||
		    !STARTS_WITH_ANY(catalog_string(catalog, frame->name), "runtime.", "internal/",
				     "sync.runtime_"))
			return at;
	}
	return whole;
}

static void add_row(const struct page *page, struct table *table, const struct task_group *group)
{
	const struct task_waits *waits = &group->waits;

	table_duration(table, waits->ns);
	table_cell(table, "%.2f", ratio_of(waits->ns, page->recording->recorded_ns));
	table_cell(table, "%s%s", reason_name(waits->reason), group->idle ? " (idle)" : "");
	table_style(table, group->idle ? STYLE_DIM : state_style(STATE_BLOCKED));
	table_cell(table, "%s", page_text(page, waits->comm));
	page_stack_cell(page, table, catalog_object_text(page->recording->catalog, waits->object),
			without_parking(page->recording->catalog, waits->stack));
	if (!group->holder)
		return;
	table_blank(table);
	table_blank(table);
	table_cell(table, "likely holder");
	table_style(table, STYLE_DIM);
	table_blank(table);
	page_stack_cell(page, table, "",
			without_parking(page->recording->catalog, group->holder->waits.stack));
}

static void print_kind(const struct page *page, enum task_kind kind, const char *title)
{
	const struct task_table *tasks = &page->summary->tasks;
	size_t shown = 0, rest = 0;
	uint64_t rest_ns = 0;
	struct table table;

	vec_for_each(group, &tasks->groups) {
		if (group->waits.task_kind != kind)
			continue;
		if (!shown) {
			table = table_start(&page->terminal,
					    ">TOTAL|>WAITING|<REASON|<PROCESS|<OBJECT: STACK");
			terminal_heading(
				&page->terminal, title,
				group->waits.sampled
					? "sampled, in their own time; WAITING is their mean number"
					: "in their own time; WAITING is their mean number");
		}
		if (shown < page_rows(page, tasks->groups.count, TASK_ROWS)) {
			add_row(page, &table, group);
			shown++;
		} else {
			rest++;
			rest_ns += group->waits.ns;
		}
	}
	if (!shown)
		return;
	table_finish(&table);
	page_rest(page, rest, rest_ns);
}

void report_print_tasks(const struct page *page)
{
	print_kind(page, TASK_GOROUTINE, "Goroutine waits");
	print_kind(page, TASK_ASYNC, "Async task waits");
}

static void put_place(struct json *json, struct labels *labels, const struct task_waits *waits)
{
	json_string(json, "reason", reason_name(waits->reason));
	json_wait_object(json, labels, waits->object);
	json_uint(json, "total_ns", waits->ns);
	json_uint(json, "task", waits->task_number);
	json_stack(json, "stack", labels, waits->stack);
}

void report_put_tasks(struct json *json, struct labels *labels, const struct task_table *tasks)
{
	json_begin_array(json, "task_waits");
	vec_for_each(group, &tasks->groups) {
		json_begin_object(json, NULL);
		json_string(json, "kind", task_kind_name(group->waits.task_kind));
		json_uint(json, "pid", group->waits.pid);
		json_name(json, "comm", labels, group->waits.comm);
		json_bool(json, "idle", group->idle);
		json_bool(json, "sampled", group->waits.sampled);
		if (!group->waits.sampled) {
			json_uint(json, "count", group->waits.count);
			json_uint(json, "max_ns", group->waits.longest_ns);
		}
		put_place(json, labels, &group->waits);
		if (group->holder) {
			json_begin_object(json, "likely_holder");
			put_place(json, labels, &group->holder->waits);
			json_end_object(json);
		}
		json_end_object(json);
	}
	json_end_array(json);
}

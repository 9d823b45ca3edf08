/* What the sections of the text report share. */
#pragma once

#include "output/labels.h"
#include "output/text/table.h"
#include "output/view_options.h"
#include "output/words/findings.h"

struct page {
	struct terminal terminal;
	const struct summary *summary;
	const struct recording *recording;
	const struct view_options *options;
	const struct findings *findings;
};

static inline const char *page_text(const struct page *page, string_id text)
{
	return catalog_string(page->recording->catalog, text);
}

/* How many of `count` rows to show where there is room for `usual`. */
static inline size_t page_rows(const struct page *page, size_t count, size_t usual)
{
	return page->options->all ? count : MIN(count, usual);
}

/* A cell with the stack, after `lead` unless that is empty. */
void page_stack_cell(const struct page *page, struct table *table, const char *lead,
		     stack_id stack);
/* A time with its error, if that is a tenth or more: "12.0 ms +-40%". */
void page_sampled_cell(struct table *table, uint64_t ns, uint64_t error_ns);
/* "worker", "8 x worker" or "8 threads". */
void page_threads_cell(const struct page *page, struct table *table,
		       const struct thread_counter *threads);
/* Accounts for the rows that a table left out, if any. */
void page_rest(const struct page *page, size_t count, uint64_t ns);

void report_print_screen(struct page page);

void report_print_title(const struct page *page);
void report_print_requests(const struct page *page);
void report_print_spans(const struct page *page);
void report_print_cpu(const struct page *page);
void report_print_counters(const struct page *page);
void report_print_threads(const struct page *page);
void report_print_waits(const struct page *page);
void report_print_pauses(const struct page *page);
void report_print_locks(const struct page *page);
void report_print_reasons(const struct page *page);
void report_print_objects(const struct page *page);
void report_print_run_queue(const struct page *page);
void report_print_histogram(const struct page *page);

/* The report's section on goroutines and async tasks, as text and as JSON. */
#pragma once

#include "output/text/report_page.h"

void report_print_tasks(const struct page *page);
void report_put_tasks(struct json *json, struct labels *labels, const struct task_table *tasks);

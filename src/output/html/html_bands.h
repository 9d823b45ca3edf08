/* Stalls, pauses and the sampled waits of tasks, as web/model/bands.js reads them. Each takes room
 * in proportion to most_waits. */
#pragma once

#include "analysis/summary/summary.h"
#include "output/html/html_tables.h"

/* Those of the selected threads and their processes. Returns how many short ones did not fit. */
size_t html_bands_pack(const struct summary *summary, struct html_tables *tables, size_t most_waits,
		       html_pack *pack);
/* Where not all fit, neighbours in time are added together. */
void html_task_samples_pack(struct html_tables *tables, size_t most_waits, html_pack *pack);

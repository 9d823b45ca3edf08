/* What the page's waits, samples and paths refer to by number, each kept once. Only what is used
 * gets into the page. Number 0 is none. */
#pragma once

#include "analysis/graph/wait_graph.h"
#include "output/html/html_pack.h"
#include "output/labels.h"

struct html_cause {
	string_id host, comm;
	object_id object;
	stack_id stack;
	uint8_t reason, queue_reason, sleep_kind;
	bool kernel_thread : 1, idle : 1;
};

/* Start with { .graph = ..., .labels = ... }. */
struct html_tables {
	const struct wait_graph *graph;
	struct labels *labels;
	label_list texts;
	VEC(struct html_cause) causes;
	VEC(struct waker) agents;
	struct map text_numbers, cause_numbers, agent_numbers;
};

void html_tables_deinit(struct html_tables *tables);

/* The text must stay where it is: a label, a string of the catalog, or a literal. */
uint32_t html_text_number(struct html_tables *tables, const char *text);
/* Fills in the host and kernel_thread from the thread. */
uint32_t html_cause_number(struct html_tables *tables, thread_index thread,
			   struct html_cause cause);
/* A waker, or the holder of a CPU dressed as one. */
uint32_t html_agent_number(struct html_tables *tables, const struct waker *agent);

/* Stacks, causes and agents, as web/recording.js reads them. It adds the last of the texts. */
void html_tables_pack(struct html_tables *tables, html_pack *pack);

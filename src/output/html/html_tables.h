/* What the page's waits, samples and paths refer to by number, each kept once. Only what is used
 * gets into the page. Number 0 is none. */
#pragma once

#include "analysis/graph/wait_graph.h"
#include "output/html/html_pack.h"
#include "output/labels.h"

struct html_cause {
	string_id host, comm;
	string_id label; /* of its process at the time */
	object_id object;
	stack_id stack;
	uint8_t reason, queue_reason, sleep_kind, task_kind;
	bool kernel_thread : 1, idle : 1, lock : 1;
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
static inline uint32_t html_lane_number(thread_index thread)
{
	return thread == NO_THREAD ? 0 : thread + 1;
}

/* As its lane has it: a main thread goes by its process's title or script. */
const char *html_thread_name(struct html_tables *tables, thread_index index, string_id comm);

struct html_cause html_cause_of_wait(const struct wait_graph *graph, const struct wait *wait);
/* Of time that is no timeline wait. `reason` is that of the state. */
struct html_cause html_cause_of_time(const struct wait_graph *graph, enum state state,
				     stack_id stack, object_id object, enum reason reason);
/* Fills in what follows from the thread, unless that is NO_THREAD. */
uint32_t html_cause_number(struct html_tables *tables, thread_index thread,
			   struct html_cause cause);
/* A waker, or the holder of a CPU dressed as one. */
uint32_t html_agent_number(struct html_tables *tables, const struct waker *agent);

/* Stacks, causes and agents, as web/model/recording.js reads them. It adds the last of the texts.
 */
void html_tables_pack(struct html_tables *tables, html_pack *pack);

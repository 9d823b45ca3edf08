/* What writes each sort of finding. The caller frees what a word_ function returns. */
#pragma once

#include "analysis/findings/diagnosis.h"
#include "output/words/finding.h"
#include "output/words/wording.h"

enum {
	SITES_MAX = 3 /* that a finding names for one purpose */
};

struct writer {
	struct findings *findings;
	const struct diagnosis *diagnosis;
	const struct summary *summary;
	const struct wait_graph *graph;
	const struct recording *recording;
	const struct input *input;
};

/* Takes the title. The pointer lasts until the next one is added. */
static inline struct finding *writer_add(const struct writer *writer, const char *kind, char *title)
{
	struct finding *finding = vec_add(&writer->findings->list);

	*finding = (struct finding){ .kind = kind, .title = title, .thread = NO_THREAD };
	return finding;
}

/* Adds a line of evidence. */
#define finding_say(finding, ...) vec_push(&(finding)->evidence, xasprintf(__VA_ARGS__))

void write_deadlock(const struct writer *writer, const struct deadlock *deadlock);
void write_hang(const struct writer *writer, const struct explanation *explanation);
void write_delay(const struct writer *writer, const struct explanation *explanation);
/* For want of another finding. It may write none. */
void write_standstill(const struct writer *writer);
/* That nothing is wrong, or that the recording cannot tell. */
void write_quiet(const struct writer *writer);

struct delay_words {
	const char *headline; /* "Lock contention" */
	const char *spent;    /* "waiting for a lock" */
	const char *advice;
	/* Adds where, and who. The title so far is the headline, which it may change. */
	void (*describe)(struct finding *finding, const struct explanation *explanation);
};

extern const struct delay_words delay_words[DELAY_KIND_COUNT];

/* Points the finding, and its command, at where the delay shows best. */
void point_at(const struct writer *writer, struct finding *finding, thread_index thread,
	      struct interval interval);
void point_at_worst(const struct writer *writer, struct finding *finding,
		    const struct explanation *explanation);
/* "requests served on tcp 127.0.0.1:80", "calls of f". */
char *word_instances(const struct writer *writer, const struct subject *subject);
void say_launch(const struct writer *writer, struct finding *finding);

/* "worker-* threads waited for lock cache_lock in read_cache". */
char *word_site(const struct wait_graph *graph, const struct site *site);
/* "LEAD: ..." for the main sites with their shares of whole_ns, and the stack of the first. */
void say_sites(struct finding *finding, const struct wait_graph *graph, const char *lead,
	       const struct sites *sites, uint64_t whole_ns);
/* A line for each, where the few at the head of a queue matter as much as the many behind them. */
void say_each(struct finding *finding, const struct wait_graph *graph, const char *first_lead,
	      const char *other_lead, const struct sites *sites);
/* Where that process, or with 0 any, stands still. */
void say_still(const struct writer *writer, struct finding *finding, uint32_t pid);
void say_stack(struct finding *finding, const struct wait_graph *graph, stack_id stack);
/* Appends " in FUNCTION" for the first site, if it has one. */
void append_place(char **headline, const struct wait_graph *graph, const struct sites *sites);

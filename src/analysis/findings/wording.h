/* Threads, waits and stories in words, for findings and for `why`. Each function returns text that
 * holds raw names, and that the caller frees. */
#pragma once

#include "analysis/findings/stack_wording.h"
#include "analysis/graph/story.h"

/* "holder (tid 12)"; comm may be 0 for its last name. */
char *word_thread(const struct recording *recording, thread_index index, string_id comm);
/* "psql (tid 12, not recorded)" for a task outside the target. */
char *word_task(const struct recording *recording, const struct task *task);

/* Its name without any address; NULL if it has none. */
char *word_object(const struct catalog *catalog, object_id id);
/* "tcp 10.0.0.2:5432", of that endpoint or of a connection to it. */
char *word_upstream(const struct catalog *catalog, object_id id);

/* "waited 80.0 ms for lock cache_lock in read_cache"; without the time if that is 0. */
char *word_wait(const struct wait_graph *graph, const struct cause *cause, uint64_t ns);
/* Of a node that has a wait: "released by holder (tid 12)", "ended by its timeout"; "" if nothing
 * is known. */
char *word_ending(const struct story *story, const struct story_node *node);

/* What the node's thread did, without its name. With ns for the time, or 0. */
char *word_deed(const struct story *story, const struct story_node *node, uint64_t ns);
char *word_subject(const struct story *story, const struct story_node *node);
/* The way from `node` to its main cause: "request waited ..., released by holder, which ...". */
char *word_chain(const struct story *story, const struct story_node *node);

/* One word of a shell command. */
char *word_quoted(const char *argument);

/* Replaces *text, which may be NULL, with itself and the rest. */
void text_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* "42%", with a decimal near 0 and near 100. */
struct formatted format_share(uint64_t part, uint64_t whole);

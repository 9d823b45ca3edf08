/* Threads, waits, stacks and suggested commands in words. Each word_ function returns text that
 * holds raw names, and that the caller frees. */
#pragma once

#include "analysis/graph/own_code.h"

enum {
	WHOLE_STACK = 0
};

/* "holder (tid 12)"; comm may be 0 for its last name. */
char *word_thread(const struct recording *recording, thread_index index, string_id comm);
/* "psql (tid 12, not recorded)" for a task outside the target. */
char *word_task(const struct recording *recording, const struct task *task);

/* Its name without any address; NULL if it has none. */
char *word_object(const struct catalog *catalog, object_id id);

/* "waited 80.0 ms for lock cache_lock in read_cache"; without the time if that is 0. */
char *word_wait(const struct wait_graph *graph, const struct cause *cause, uint64_t ns);
/* "pthread_mutex_lock <- read_cache <- ...": at most so many frames, without those of the kernel
 * and the C library's internals. With WHOLE_STACK, every frame. */
char *word_stack(const struct wait_graph *graph, stack_id stack, unsigned frames_max);

/* One word of a shell command. */
char *word_quoted(const char *argument);
/* "1.250000,1.330000", for --time. */
char *word_range(const struct recording *recording, struct interval interval);
/* "offcpu NAME -i FILE ARGUMENTS", without the default file. */
char *word_command(const struct input *input, const char *name, const char *arguments);
/* The same, with the input's filters on threads and its range. */
char *word_filtered_command(const struct input *input, const struct recording *recording,
			    const char *name, const char *arguments);
/* "offcpu why -i FILE --tid TID --time FROM,TO". */
char *word_why_command(const struct input *input, const struct recording *recording,
		       thread_index thread, struct interval interval);

/* Replaces *text, which may be NULL, with itself and the rest. */
void text_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* " 80.0 ms" and " in FUNCTION", unless there is none. */
void append_time(char **text, uint64_t ns);
void append_function(char **text, const struct wait_graph *graph, stack_id stack);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* "42%", with a decimal near 0 and near 100. */
struct formatted format_share(uint64_t part, uint64_t whole);

/* The rows of a Firefox profile: the tables that its threads share, which hold only what is used,
 * and each thread's samples. */
#pragma once

#include "output/export/export_samples.h"
#include "output/labels.h"

enum firefox_category {
	FIREFOX_OTHER, /* the profiler needs a grey one */
	FIREFOX_USER,
	FIREFOX_KERNEL,
	FIREFOX_JIT,
	FIREFOX_RUNNABLE,
	FIREFOX_BLOCKED,
	FIREFOX_CATEGORY_COUNT
};

struct firefox_tables;

struct firefox_tables *firefox_tables_create(struct labels *labels);
void firefox_tables_destroy(struct firefox_tables *tables);

/* These return an index, and add to the tables what is missing. */
uint32_t firefox_tables_string(struct firefox_tables *tables, const char *text);
/* Off a CPU the state is the innermost frame, which is what colours the thread's track. */
uint32_t firefox_tables_stack(struct firefox_tables *tables, const struct sample *sample);

enum firefox_category firefox_category_of_wait(enum state state);

/* The profile's "libs" and "shared". */
void firefox_tables_write(const struct firefox_tables *tables, struct json *json);

/* Writes an array with an item for each row. `row` names the current one in the statement. */
#define FIREFOX_COLUMN(json, key, rows, statement)                                                 \
	do {                                                                                       \
		json_begin_array(json, key);                                                       \
		vec_for_each(row, rows)                                                            \
			(statement);                                                               \
		json_end_array(json);                                                              \
	} while (0)

/* A thread's time as the Firefox Profiler expects it: in samples of about the same weight.
 *
 * A selected range counts the samples inside it, so a long wait cannot be a single one. And when
 * several threads are selected the profiler drops the weights, and just counts samples. */

/* A millisecond, or more where that would make too many samples. */
uint64_t firefox_piece_ns(const struct recording *recording);

/* In time order. The weights still add up exactly. */
sample_list firefox_samples(const struct thread *thread, const struct lane *lane,
			    uint64_t piece_ns);

/* The CPU time since the sample before. */
uint64_t firefox_cpu_delta_ns(const sample_list *samples, const struct sample *sample);

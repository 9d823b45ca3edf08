/* pprof's protocol buffer. Messages that follow each other read as one, so each item is written as
 * a Profile of its own, and the samples are never all in memory. */
#pragma once

#include <stdio.h>

#include "output/export/export_tables.h"

/* The sample types that every profile begins with. */
enum {
	PPROF_WALL,
	PPROF_CPU,
	PPROF_BLOCKED,
	PPROF_RUNNABLE,
	PPROF_TIME_COUNT
};

static inline int pprof_value_of(enum state state)
{
	return state == STATE_ON_CPU    ? PPROF_CPU
	       : state == STATE_BLOCKED ? PPROF_BLOCKED
					: PPROF_RUNNABLE;
}

static inline void pprof_add_value(int64_t *value, uint64_t increase)
{
	if (__builtin_add_overflow(*value, increase, value))
		*value = INT64_MAX;
}

struct pprof_label {
	uint32_t key, text, number;
};

struct pprof_writer {
	FILE *out;
	struct code_tables code;
	VEC(struct pprof_label) labels; /* of the next sample */
	VEC(uint64_t) locations;
	VEC(uint8_t) packed;
};

void pprof_writer_init(struct pprof_writer *writer, FILE *out, struct labels *labels,
		       uint64_t start_unix_ns, uint64_t duration_ns);
/* Writes the tables, and frees all. */
void pprof_writer_finish(struct pprof_writer *writer);

void pprof_write_comment(struct pprof_writer *writer, const char *text);
void pprof_write_sample_type(struct pprof_writer *writer, const char *name, const char *unit);

/* For the next sample. Nothing if the text is empty and the number 0. */
void pprof_add_label(struct pprof_writer *writer, const char *key, const char *text,
		     uint32_t number);
void pprof_write_sample(struct pprof_writer *writer, stack_id stack, int64_t *values, size_t count);

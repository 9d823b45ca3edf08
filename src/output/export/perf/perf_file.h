/* The container of a perf.data, in this machine's byte order: its events, its facts about the
 * machine, and the framing of its records. */
#pragma once

#include <linux/perf_event.h>
#include <stdio.h>

#include "base/vec.h"
#include "store/record.h"

/* Records that perf adds to the kernel's. */
enum {
	PERF_FILE_RECORD_ATTR = 64,
	PERF_FILE_RECORD_FINISHED_ROUND = 68,
	PERF_FILE_RECORD_EVENT_UPDATE = 78,
	PERF_FILE_RECORD_FEATURE = 80,
};

typedef VEC(uint8_t) perf_bytes;

void perf_bytes_add(perf_bytes *bytes, const void *data, size_t size);
void perf_bytes_add_u32(perf_bytes *bytes, uint32_t value);
void perf_bytes_add_u64(perf_bytes *bytes, uint64_t value);
/* Printable, cut to `longest` bytes, and ended by zeros up to a multiple of 8. */
void perf_bytes_add_text(perf_bytes *bytes, const char *text, size_t longest);
void perf_bytes_deinit(perf_bytes *bytes);

/* With a NULL `out` it only counts. */
struct perf_stream {
	FILE *out;
	uint64_t size;
};

/* Empties the body, which must leave the record under 64 KiB. */
void perf_stream_put(struct perf_stream *stream, uint32_t type, uint16_t misc, perf_bytes *body);

/* Its id is its index plus 1. */
struct perf_file_event {
	const char *name;
	struct perf_event_attr attr;
};

struct perf_file {
	VEC(struct perf_file_event) events;
	const char *host, *kernel, *architecture, *command_line;
	uint32_t cpu_count;
	/* Must put the same records each time that it is called. */
	void (*put_records)(void *context, struct perf_stream *stream);
	void *context;
};

/* Neither seeks. The first is for a reader that can, the second for `perf script -i -`. */
void perf_file_write(const struct perf_file *file, FILE *out);
void perf_file_write_piped(const struct perf_file *file, FILE *out);

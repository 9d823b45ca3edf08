/* Samples as the records of a perf.data, each after the names and mappings that it needs.
 *
 * A perf.data has addresses, and perf names them from the binaries. That cannot work for a kernel
 * that is no longer running, for JIT code or for a binary that is gone. The only names that the
 * file itself can carry are those of kernel symbols, so such frames become made-up ones of those.
 */
#pragma once

#include "output/export/export_samples.h"
#include "output/export/export_tables.h"
#include "output/export/export_threads.h"
#include "output/export/perf/perf_file.h"

#define PERF_RECORDS_SAMPLE_TYPE                                                                   \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN)

enum {
	PERF_ID_CPU_CLOCK = 1,
	PERF_ID_OFFCPU_TIME,
};

struct perf_records {
	const struct recording *recording;
	struct labels *labels;
	sample_list samples; /* in time order */
	export_threads threads;
	struct module_place *layout;
	bool *perf_has_binary;              /* by module_id */
	uint64_t counter_ids[COUNTERS_MAX]; /* 0 to leave that counter out */
	string_id sampled_event;
	uint64_t sampled_event_id; /* likewise */
};

/* The context is a struct perf_records. */
void perf_records_put(void *context, struct perf_stream *stream);

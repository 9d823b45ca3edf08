/* The perf events that sample on-CPU stacks: one group on each CPU, filtered by a BPF program. */
#pragma once

#include <linux/perf_event.h>

#include "record/common/options.h"
#include "store/record.h"

struct sampling;

enum {
	SAMPLING_DEFAULT_HZ = 999
};

/* The kernel lowers this by itself whenever it finds that samples take too long. */
uint64_t sampling_frequency_limit_hz(void);

/* Checks what was typed and finds the PMUs, without opening anything. */
MUST_CHECK struct error *sampling_create(const struct sampling_options *options,
					 struct sampling **sampling);
void sampling_destroy(struct sampling *sampling);

/* Opens the group on one CPU, disabled, on CLOCK_MONOTONIC. The first call settles the default
 * event's fallback, and says so. The leader samples PERF_SAMPLE_IDENTIFIER and, with members,
 * PERF_SAMPLE_READ as { nr, time_enabled, time_running, values[nr] }. A precise leader appends
 * PERF_SAMPLE_CALLCHAIN; there is nothing else, and no sample_id_all. fds[0] is the leader; they
 * stay the sampling's. The error for a CPU that is offline has errnum ENODEV. */
MUST_CHECK struct error *sampling_open_cpu(struct sampling *sampling, int cpu,
					   int fds[COUNTERS_MAX]);
void sampling_close_cpu(struct sampling *sampling, int cpu);

/* Each group as one. */
void sampling_enable_cpu(struct sampling *sampling, int cpu);
void sampling_disable_cpu(struct sampling *sampling, int cpu);

/* 0 with -c. */
uint64_t sampling_frequency_hz(const struct sampling *sampling);
bool sampling_can_change_rate(const struct sampling *sampling);
/* Takes effect at the next sampling_vary_rate(). */
void sampling_set_frequency(struct sampling *sampling, uint64_t hz);

/* Call this often. From time to time it changes the rate around -F, since a steady one can fall in
 * step with periodic work. Returns a clock's new period, which the kernel's samples will not show,
 * or else 0. */
uint64_t sampling_vary_rate(struct sampling *sampling, uint64_t now_ns);

size_t sampling_event_count(const struct sampling *sampling); /* with the leader */
/* These four are settled once a CPU is open. */
const char *sampling_event_name(const struct sampling *sampling, size_t index);
bool sampling_counts_time(const struct sampling *sampling);
bool sampling_counts_all_time(const struct sampling *sampling); /* without :u or :k */

struct opened_event {
	const char *name, *pmu, *cpus;
	const char *leader; /* NULL for the leader */
	struct perf_event_attr attr;
};

/* One for each event and core PMU; NULL past the last. Valid until another CPU is opened. */
const struct opened_event *sampling_opened(const struct sampling *sampling, size_t index);

/* perf_event_open(2). It has a file to itself so that a test can link a model of a PMU instead. */
#pragma once

#include <linux/perf_event.h>

/* Counts every task on one CPU. Returns the descriptor, or a negative errno. */
int event_syscall_open(const struct perf_event_attr *attr, int cpu, int leader_fd);

/* What a sampling event's interrupt takes from the thread that it stops: a few microseconds on
 * hardware, and ten times that in a virtual machine. No program can time its own way in and out. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

/* Of such an event's interrupt, without a BPF program; 0 if it has none. Spins for a few
 * milliseconds under an event that counts only this thread. */
uint64_t interrupt_cost_ns(const struct perf_event_attr *leader);

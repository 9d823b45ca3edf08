/* Perf's names for the events that every PMU driver understands. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum {
	EVENT_NAME_SIZE = 48 /* the longest name with every modifier */
};

struct named_event {
	char name[EVENT_NAME_SIZE]; /* spelt as `perf list` does */
	uint32_t type;              /* PERF_TYPE_HARDWARE, _SOFTWARE, _HW_CACHE or _RAW */
	uint64_t config;
};

/* Ignores case, and takes '_' for '-'. The usage error suggests the nearest name. */
MUST_CHECK struct error *event_lookup(const char *typed, struct named_event *event);

bool event_needs_pmu(const struct named_event *event);
/* Whether it counts nanoseconds. */
bool event_is_clock(const struct named_event *event);

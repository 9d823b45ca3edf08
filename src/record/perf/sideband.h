/* The kernel's own perf records, parsed. */
#pragma once

#include <linux/perf_event.h>

#include "stacks/process/space.h"

enum sideband_kind {
	SIDEBAND_OTHER, /* of no use to us, or malformed */
	SIDEBAND_MAPPING,
	SIDEBAND_EXEC,
	SIDEBAND_RENAME,
	SIDEBAND_CODE_LOADED, /* in the kernel */
	SIDEBAND_CODE_UNLOADED,
	SIDEBAND_THROTTLED,
	SIDEBAND_UNTHROTTLED,
	SIDEBAND_LOST,
};

/* Its strings point into the record. */
struct sideband {
	enum sideband_kind kind;
	uint32_t pid, tid;
	struct mapping mapping; /* start and size are also those of kernel code */
	const char *name;
	uint64_t number; /* how many were lost, or the time of a throttling */
};

struct sideband sideband_parse(const struct perf_event_header *record);

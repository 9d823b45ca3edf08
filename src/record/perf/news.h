/* The kernel's own perf records, parsed. */
#pragma once

#include <linux/perf_event.h>

#include "stacks/process/space.h"

enum news_kind {
	NEWS_OTHER, /* of no use to us, or malformed */
	NEWS_MAPPING,
	NEWS_EXEC,
	NEWS_RENAME,
	NEWS_CODE_LOADED, /* in the kernel */
	NEWS_CODE_UNLOADED,
	NEWS_THROTTLED,
	NEWS_UNTHROTTLED,
	NEWS_LOST,
};

/* Its strings point into the record. */
struct news {
	enum news_kind kind;
	uint32_t pid, tid;
	struct mapping mapping; /* start and size are also those of kernel code */
	const char *name;
	uint64_t number; /* how many were lost, or the time of a throttling */
};

struct news news_parse(const struct perf_event_header *record);

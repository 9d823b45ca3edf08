/* The numbers of the file format, which docs/format.md describes. */
#pragma once

#include <stdint.h>

#define FORMAT_MAGIC "\x89OFFCPU\n"

enum {
	FORMAT_VERSION = 2,
	MAGIC_BYTES = 8,
	FILE_HEADER_BYTES = MAGIC_BYTES + 4,
};

/* Readers refuse what goes past these, and the writer stays within them. */
enum {
	BLOCK_BYTES_LIMIT = 1 << 20,
	INFLATION_LIMIT = 32,        /* a block's size over its stored size */
	RUN_BYTES_LIMIT = 256 << 20, /* stored, from one checkpoint to the next */
	STRING_BYTES_LIMIT = 1 << 16,
	DEFINITIONS_LIMIT = 1 << 24, /* from one fresh block to the next */
	LIVE_THREADS_LIMIT = 1 << 20,
	EVENTS_LIMIT = 1 << 12,
	SPAN_NESTING_LIMIT = 128, /* twice as deep as the kernel nests return probes */
	/* From one checkpoint to the next, since readers hold these until then. */
	RUN_SAMPLES_LIMIT = 1 << 23,
	RUN_REQUESTS_LIMIT = 1 << 20,
	RUN_REMARKS_LIMIT = 1 << 14, /* notes and costs */
	CATALOG_BYTES_LIMIT = 1 << 30,
};

/* Low enough that a few times can be added, or subtracted as signed numbers. */
#define TIME_LIMIT_NS ((UINT64_C(1) << 62) - 1)

/* What a block's entries begin with. */
enum tag {
	TAG_STRING = 1,
	TAG_MODULE,
	TAG_FRAME,
	TAG_STACK,
	TAG_TASK,
	TAG_OBJECT,
	TAG_FIRST_RECORD = 16, /* plus enum record_type */
};

enum stack_value {
	STACK_FRAME,
	STACK_CALLER_DISTANCE,
	STACK_VALUE_COUNT
};

/* A wait says how it differs from its thread's previous one. The seven values that change most
 * come first, so that the mask usually takes one byte. A new one goes last, and into the
 * wait_changes of schema.c. */
enum wait_value {
	WAIT_THREAD,
	WAIT_ON_CPU_BETWEEN,
	WAIT_BLOCKED_CHANGE,
	WAIT_RUNNABLE,
	WAIT_CPU,
	WAIT_CPU_HOLDER,
	WAIT_STACK,
	WAIT_RUNNABLE_BETWEEN,
	WAIT_BLOCKED_BETWEEN,
	WAIT_WAKER_TASK,
	WAIT_WAKER_STACK,
	WAIT_OBJECT,
	WAIT_REASON,
	WAIT_WAKER_KIND,
	WAIT_WAKER_SOURCE,
	WAIT_QUEUE_REASON,
	WAIT_SLEEP_KIND,
	WAIT_TIMED,
	WAIT_UNCOUNTED_BETWEEN,
	WAIT_HOLDER,
	WAIT_LOCK_OWNER,
	WAIT_CGROUP,
	WAIT_VALUE_COUNT
};

/* A raw record with its addresses resolved, but not yet entered in any thread's account. Those
 * past a checkpoint's instant wait in this form until the checkpoint is written. */
#pragma once

#include "record/bpf/raw.h"
#include "record/common/feed.h"
#include "record/perf/channels.h"

/* Beside enum raw_kind. Only the header's time, tid and comm are set. */
enum {
	DECODED_EVENT_RENAME = RAW_STATUS + 1
};

struct decoded_event {
	struct raw_header header;
	string_id label;   /* its process's, if it came with stacks */
	bool is_from_pass; /* a wait of --sample-only, whose header is that of a later time */
	union {
		struct {
			struct raw_wait raw;
			struct cause cause;
			string_id cpu_holder_label;
		} wait;
		struct {
			uint32_t woken_serial;
			struct waker waker;
		} wake;
		struct {
			uint64_t period;
			stack_id stack;
			uint8_t burst_part;
			bool has_group;
			struct group_values group; /* the thread's own, since it was found */
		} sample;
		struct {
			uint64_t number, waker; /* the latter is 0 unless one of the program's is */
			struct cause cause;     /* of a wake-up: only the waker's stack */
			uint8_t action;
		} goroutine;
		object_id cgroup;
		struct raw_span span;
		struct raw_exit *exit; /* large and rare; the event owns it */
	};
};

static inline uint64_t decoded_event_wait_start_ns(const struct decoded_event *event)
{
	return event->header.time_ns - event->wait.raw.blocked_ns - event->wait.raw.runnable_ns;
}

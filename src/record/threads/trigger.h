/* --trigger: notices a wait, call, request or stall that began during the recording and has lasted
 * too long. A thread that only has no work does not count. Where the facts leave that open, a wait
 * counts as idle unless the thread is known to wait for its work somewhere else. */
#pragma once

#include "record/common/options.h"
#include "store/record.h"

enum {
	HABIT_SITES = 8
};

/* Holds no ids, so that it outlives the catalog. */
struct habit_site {
	uint64_t blocked_ns, longest_ns;
	uint32_t count;
	uint16_t depth; /* of the user stack; 0 if that is not whole */
	uint8_t reason;
};

/* One thread's. A zeroed one knows nothing. */
struct wait_habits {
	struct habit_site sites[HABIT_SITES];
};

struct trigger {
	const struct trigger_options *options;
	bool on_spans;
	uint64_t armed_ns;
	uint64_t fired_until_ns; /* the end of what fired last */
	char *fired;             /* what happened, for the user; the caller takes it */
};

struct trigger_candidate {
	uint64_t start_ns, duration_ns;
	uint32_t tid;
	const char *comm; /* at most 16 bytes */
	/* The rest is for a wait. */
	const struct cause *cause; /* NULL for a span */
	bool is_blocked;           /* else it is mostly for a CPU */
	bool is_over, timed_out;
	bool is_main; /* the thread */
};

/* A request or a stall, finished or not. */
struct trigger_work {
	enum trigger_work_kind kind;
	uint64_t start_ns, duration_ns;
	object_id endpoint;
};

/* What the trigger knows of one thread. A zeroed one is of a new thread. */
struct trigger_thread {
	struct wait_habits habits;
	uint64_t last_fired_ns; /* so that one long wait fires once */
	bool leads_others;      /* the main thread of a process that has more */
	/* A long wait at a new place, until the thread shows whether it rests there. Its start is 0
	 * if there is none. */
	struct {
		struct habit_site site;
		uint64_t start_ns;
		bool fires_if_last;
	} undecided;
};

void trigger_init(struct trigger *trigger, const struct trigger_options *options, bool on_spans);

void trigger_consider(struct trigger *trigger, struct trigger_thread *thread,
		      const struct catalog *catalog, const struct trigger_candidate *candidate);
void trigger_consider_work(struct trigger *trigger, const struct catalog *catalog,
			   const struct trigger_work *work, const char *comm);
void trigger_end_thread(struct trigger *trigger, struct trigger_thread *thread, uint32_t tid,
			const char *comm);
